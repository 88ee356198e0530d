//go:build integration

package dashboard_test

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestATenantsKeyIsMadeUsedAndRevokedInTheBrowser(t *testing.T) {
	b := openTab(t, "s3cret")
	b.retain("acme.ana", "I live in Porto.")
	b.retain("globex.bob", "I live in Oslo.")
	b.visit("/tenants")
	b.signIn("s3cret")
	b.see("table", "acme", "globex")
	b.follow("td a.name")
	b.follow("nav a[href^='/keys']")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=access]"), "admin"))
	b.follow("#create")
	b.see("main", "admin", `the tenant "acme"`, "covers 1 bank")
	key := shownKey.FindStringSubmatch(run(b, chromedp.Evaluate[string](`document.querySelector("#secret").innerText`)))

	b.follow("#signout")
	b.signIn(key[0])
	b.see("#scope", "acme")
	b.see("#pending", "1 ingested")
	if b.has("#pause") {
		t.Error("a key is offered the fleet's pause")
	}
	b.visit("/bank/@globex.bob")
	b.see("main", "not allowed")
	b.visit("/spend?by=bank")
	b.see("table", "acme.ana")
	b.look("spend")
	b.do(chromedp.EmulateViewport(390, 800))
	b.look("spend-phone")
	b.visit("/keys")
	b.look("keys-phone")
	b.do(chromedp.Click(chromedp.CSS("#revoke-" + key[1] + " summary")))
	b.follow("#revoke-" + key[1] + " button")
	b.see("h1", "Sign in")
}

func TestASettingIsChangedAndClearedInTheBrowser(t *testing.T) {
	b := openTab(t, "")
	b.retain("acme.ana", "I live in Porto.")
	b.visit("/settings")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=tenant]"), "acme"))
	b.follow("#open-tenant")
	b.do(chromedp.Click(chromedp.CSS("#instructions summary")))
	b.do(chromedp.SendKeys(chromedp.CSS("#instructions textarea"), "Keep <b>no</b> health data."))
	b.follow("#instructions .save")
	b.see(".notice", "Saved")

	b.visit("/bank/@acme.ana")
	b.follow("#bank-settings")
	b.see("#instructions .in-force", "Keep <b>no</b> health data.", "from the tenant")
	b.follow("a.above")
	b.do(chromedp.Click(chromedp.CSS("#keep_for summary")))
	b.do(chromedp.Click(chromedp.CSS("#instructions summary")))
	b.look("settings")
	b.do(chromedp.EmulateViewport(390, 800))
	b.look("settings-phone")
	b.follow("#instructions .clear")
	b.see("#instructions .in-force", "none", "default")
}
