package cli

import "testing"

func TestSettingsAreSetShownAndClearedFromTheTerminal(t *testing.T) {
	rig := startOperated(t)
	operate(t, "daily_tokens   default  20000000", "settings")
	operate(t, `{"home":"Where?"}`, "settings", "set", "--tenant", "acme", "daily_tokens=900", "keep_for=30d", "batch_wait=0", `mental_models={"home": "Where?"}`)
	operate(t, "900 (set to 5000 here)", "settings", "set", "--tenant", "acme", "--bank", "ana", "daily_tokens=5000", "instructions=null")
	operate(t, `"value": "null"`, "settings", "show", "--bank", "acme.ana", "--json")
	operate(t, `a=b\x1b[2J`, "settings", "set", "instructions=a=b\x1b[2J")
	operate(t, "for ever", "settings", "clear", "--tenant", "acme", "keep_for")

	operate(t, "is not NAME=VALUE", "settings", "set", "paused")
	operate(t, "only once", "settings", "set", "paused=true", "paused=false")
	operate(t, "unknown setting", "settings", "clear", "budget")
	operate(t, "must be a whole number", "settings", "set", "paused=true", "daily_tokens=")
	operate(t, "error: ", "settings", "set", "--bank", "", "paused=true")
	if state := rig.Status("").Model.State; state != "ok" {
		t.Errorf("after commands that were refused, the fleet is %s", state)
	}
}

func TestStatusNamesTheSettingThatHoldsWork(t *testing.T) {
	rig := startOperated(t)
	bank, tenant := []string{"--bank", "acme.ana"}, []string{"--tenant", "acme"}
	set := func(scope []string, setting string) {
		operate(t, "In force", append([]string{"settings", "set", setting}, scope...)...)
	}
	status := func(scope []string, mention string) {
		t.Helper()
		rig.Settle()
		operate(t, mention, append([]string{"status"}, scope...)...)
	}
	rig.Exec(`UPDATE fleet SET bank_daily_tokens = 30`)
	set(tenant, "daily_tokens=1000000")
	rig.Retain("acme.ana", "I live in Porto.")
	status(bank, "raise RETAIND_BANK_DAILY_TOKENS")
	set(bank, "daily_tokens=20")
	status(bank, "raise the bank's daily_tokens")
	status(tenant, "Model         ok")
	set(tenant, "daily_tokens=10")
	status(bank, "raise the tenant's daily_tokens")
	status(tenant, "raise the tenant's daily_tokens")
	status(nil, "Model         ok")

	set(bank, "paused=true")
	status(bank, "clear the bank's setting paused")
	set(tenant, "paused=true")
	status(bank, "clear the tenant's setting paused")
	set(nil, "paused=true")
	operate(t, "until you resume", "status", "acme.ana")
	set(nil, "paused=false")
	rig.Exec(`UPDATE fleet SET spent_until = now() + interval '1 hour'`)
	operate(t, "raise the fleet's daily_tokens", "status", "bob")
}
