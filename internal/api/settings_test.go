package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/view"
)

const (
	fleetSettings = "/v1/settings"
	acmeSettings  = "/v1/tenants/acme/settings"
	anaSettings   = "/v1/banks/acme.ana/settings"
)

// inForce checks some of the settings that a request answers with. Each is given as
// "name value level", and then the scope's own value if it has one.
func (c *caller) inForce(secret, line, body string, want ...string) {
	c.t.Helper()
	answer := ask[view.Settings](c, line, body, bearer(secret)...)
	var got []string
	for _, setting := range want {
		name, _, _ := strings.Cut(setting, " ")
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", name, answer[name].Value, answer[name].Level, answer[name].Own)))
	}
	same(c.t, got, want)
}

func TestSettingsShowTheTightestLimitAndTheNearestOfTheRest(t *testing.T) {
	c := start(t, token)
	defaults := []string{
		"daily_tokens 20000000 default", "max_in_flight 0 default", "paused false default", `batch_wait "0s" default`,
		`keep_for "0s" default`, `instructions "" default`, "mental_models {} default",
	}
	c.inForce(token, "GET "+anaSettings, "", defaults...)
	c.Exec(`UPDATE fleet SET daily_tokens = 9000, bank_daily_tokens = 700, max_in_flight = 8`)
	c.inForce(token, "GET "+acmeSettings, "", "daily_tokens 9000 environment", "max_in_flight 8 environment")
	c.inForce(token, "GET "+anaSettings, "", "daily_tokens 700 environment")

	c.inForce(token, "PATCH "+fleetSettings, `{"daily_tokens": 50000, "max_in_flight": 0, "batch_wait": "300s", "instructions": "Be brief."}`,
		"daily_tokens 50000 fleet 50000", "max_in_flight 0 fleet 0", `batch_wait "5m" fleet "5m"`)
	c.inForce(token, "PATCH "+acmeSettings, `{"daily_tokens": 2000, "paused": true, "keep_for": "30d", "mental_models": [{"name": "home", "question": "Where?"}]}`,
		"daily_tokens 2000 tenant 2000", `keep_for "30d" tenant "30d"`, `instructions "Be brief." fleet`)
	c.inForce(token, "PATCH "+anaSettings, `{"daily_tokens": 3000, "max_in_flight": 2, "paused": false, "batch_wait": "1h30m", "instructions": ""}`,
		"daily_tokens 2000 tenant 3000", "max_in_flight 2 bank 2", "paused true tenant false", `batch_wait "1h30m" bank "1h30m"`,
		`keep_for "30d" tenant`, `instructions "" bank ""`, `mental_models {"home":"Where?"} tenant`)
	c.inForce(token, "PATCH "+anaSettings, `{"daily_tokens": 0, "keep_for": "0", "mental_models": []}`,
		"daily_tokens 2000 tenant 0", "max_in_flight 2 bank 2", `keep_for "0s" bank "0s"`, "mental_models {} bank {}")
	c.inForce(token, "GET /v1/banks/acme/settings", "", "daily_tokens 700 environment", "paused false default")

	c.Exec(`UPDATE fleet SET daily_tokens = DEFAULT, bank_daily_tokens = DEFAULT, max_in_flight = DEFAULT`)
	for _, path := range []string{fleetSettings, acmeSettings, anaSettings} {
		c.inForce(token, "PATCH "+path, `{"`+strings.Join(view.SettingNames(), `": null, "`)+`": null}`, defaults...)
	}
}

func TestAPatchWithAnyBadSettingChangesNothing(t *testing.T) {
	c := start(t, "")
	var many []string
	for i := range 21 {
		many = append(many, fmt.Sprintf(`"m%d": "Why?"`, i))
	}
	for mention, fields := range map[string][]string{
		"daily_tokens is negative":            {`"daily_tokens": -1`},
		"daily_tokens must be a whole number": {`"daily_tokens": 1.5`, `"daily_tokens": "5"`, `"daily_tokens": 9223372036854775808`},
		"max_in_flight must be from 0":        {`"max_in_flight": -1`, `"max_in_flight": 2147483648`},
		"batch_wait must be from 0 to 24h":    {`"batch_wait": "-1s"`, `"batch_wait": "2d"`},
		"keep_for must be at least":           {`"keep_for": "-1h"`, `"keep_for": "1ns"`},
		"keep_for must be a duration":         {`"keep_for": 30`, `"keep_for": "30"`, `"keep_for": ""`, `"keep_for": "-3d"`, `"keep_for": "213504d"`},
		"instructions has 4001 bytes":         {`"instructions": "` + strings.Repeat("x", 4001) + `"`},
		"without NUL":                         {`"instructions": "\u0000"`, `"mental_models": {"\u0000": "Why?"}`},
		"21 templates":                        {`"mental_models": {` + strings.Join(many, ",") + `}`},
		"at most 128 bytes":                   {`"mental_models": {"": "Why?"}`, `"mental_models": {"` + strings.Repeat("x", 129) + `": "Why?"}`},
		"question of 1 to 2000":               {`"mental_models": {"a": null}`, `"mental_models": [{"name": "a", "question": "` + strings.Repeat("x", 2001) + `"}]`},
		"twice":                               {`"mental_models": [{"name": "a", "question": "Why?"}, {"name": "a", "question": "How?"}]`},
		"mental_models must be an object":     {`"mental_models": "a"`, `"mental_models": {"a": 1}`, `"mental_models": [{"name": "a", "q": "Why?"}]`},
		"unknown setting":                     {`"budget": 1`, `"Paused": null`},
	} {
		for _, field := range fields {
			c.expect(400, mention, "PATCH "+acmeSettings, `{"paused": true, `+field+`}`)
		}
	}
	c.expect(400, "send an object", "PATCH "+acmeSettings, `[]`)
	c.inForce("", "GET "+acmeSettings, "", "paused false default")
}

func TestAnImportsSettingsAreCheckedAsAPatchsAre(t *testing.T) {
	c := start(t, "")
	c.Retain("ana", "I live in Porto.")
	c.Settle()
	c.expect(200, "", "PATCH /v1/banks/ana/settings", `{"instructions": "Be brief.", "mental_models": {}}`)
	_, file := c.send("GET /v1/banks/ana/export", "")
	for _, bad := range []string{`["home"]`, `{"home":1}`, `{"home":" "}`, `"home"`} {
		c.expect(400, "mental_models", "POST /v1/banks/bob/import", strings.Replace(string(file), `"mental_models":{}`, `"mental_models":`+bad, 1))
	}
	c.expect(400, "instructions has 4001 bytes", "POST /v1/banks/bob/import", strings.Replace(string(file), "Be brief.", strings.Repeat("x", 4001), 1))
	c.expect(200, "", "POST /v1/banks/bob/import", string(file))
	c.inForce("", "GET /v1/banks/bob/settings", "", `instructions "Be brief." bank "Be brief."`, "mental_models {} bank {}")
}

func TestNoKeyRaisesItsOwnLimitsOrSeesTheFleets(t *testing.T) {
	c := start(t, token)
	tenant, bank := c.key("tenant", "acme", "admin").Secret, c.key("bank", "acme.ana", "admin").Secret
	c.inForce(tenant, "GET "+acmeSettings, "", "daily_tokens 0 default")
	c.inForce(token, "PATCH "+fleetSettings, `{"daily_tokens": 77, "max_in_flight": 7, "instructions": "Our secret recipe.", "keep_for": "90d"}`)
	c.inForce(token, "PATCH "+acmeSettings, `{"daily_tokens": 5000}`, "daily_tokens 77 fleet 5000")
	c.inForce(bank, "GET "+anaSettings, "", "daily_tokens 5000 tenant", "max_in_flight 0 default", "instructions null fleet", `keep_for "90d" fleet`)
	c.expect(403, "fleet's token", "GET "+fleetSettings, "", bearer(tenant)...)
	c.expect(403, "opens only", "GET "+acmeSettings, "", bearer(bank)...)

	for _, field := range []string{`"daily_tokens": 9000`, `"daily_tokens": null`, `"max_in_flight": 0`, `"paused": false`} {
		for secret, path := range map[string]string{tenant: acmeSettings, bank: anaSettings} {
			c.expect(403, "at its own level", "PATCH "+path, `{"batch_wait": "1m", `+field+`}`, bearer(secret)...)
		}
	}
	c.inForce(bank, "PATCH "+anaSettings, `{"instructions": "Be brief."}`, `instructions "Be brief." bank "Be brief."`, `batch_wait "0s" default`)
	c.inForce(tenant, "PATCH "+anaSettings, `{"daily_tokens": 0, "paused": true}`, "daily_tokens 5000 tenant 0", "paused true bank true")

	c.Exec(`UPDATE fleet SET bank_daily_tokens = 1000`)
	for _, tokens := range []string{"0", "1001"} {
		c.expect(403, "from 1 to 1000", "PATCH "+anaSettings, `{"daily_tokens": `+tokens+`}`, bearer(tenant)...)
	}
	c.inForce(tenant, "PATCH "+anaSettings, `{"daily_tokens": 1000}`, "daily_tokens 1000 bank 1000")
	c.inForce(tenant, "PATCH "+anaSettings, `{"daily_tokens": null}`, "daily_tokens 1000 environment")
	c.inForce(token, "PATCH "+anaSettings, `{"daily_tokens": 4000}`)
	c.inForce(bank, "GET "+anaSettings, "", "daily_tokens 4000 bank 4000")
}
