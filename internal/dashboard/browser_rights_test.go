//go:build integration

package dashboard_test

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAnOperatorCorrectsAndDeletesFromABanksPage(t *testing.T) {
	b := openTab(t, "")
	b.retain("ana", "I like tea.", `{"id": "a/b", "content": "I live in Rome."}`)
	open := func(selector string) { b.do(chromedp.Click(chromedp.CSS(selector))) }

	b.visit("/bank/@ana")
	open(".observation summary")
	b.follow("details[open] a.item")
	open("#correct summary")
	run(b, chromedp.Evaluate[string](`document.querySelector("textarea").value = "I live in Porto."`))
	b.look("correct")
	b.follow("#correct button")
	b.see(".notice", "Corrected")
	b.Settle()

	b.visit("/bank/@ana")
	b.see("#memory", "I live in Porto.")
	open(".observation summary")
	b.follow("details[open] .more a")
	open("#delete summary")
	b.follow("#delete button")
	b.see(".notice", "Deleted, with 1 fact.")

	b.visit("/bank/@ana/facts")
	b.follow("a.item")
	open("#delete summary")
	b.follow("#delete button")
	b.visit("/bank/@ana/event?id=a%2Fb")
	open("#delete summary")
	b.follow("#delete button")
	if s := b.Status("ana"); s.Events.Ingested != 1 || s.Facts.Total+s.Observations != 0 {
		t.Errorf("what is left is %+v", s.Counts)
	}
}
