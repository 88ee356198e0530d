package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/internal/testenv"
)

func TestASourceMapReadsOthersMessagesAndTakesNoCallerToAnotherBank(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	c.APIToken, c.SourceMap = fleetToken, "content=message.text,bank=sender.id"
	srv, _ := start(t, c)
	events := func(bank string) string {
		return callAs(t.Context(), srv, fleetToken, http.MethodGet, "/v1/banks/"+bank+"/events", "").Body.String()
	}

	const both = `{"content": "I like tea.", "sender": {"id": "zeta.bob"}, "message": {"text": "I like jam."}}`
	if answer := callAs(t.Context(), srv, tenantKey(t, srv, "acme", "write").Secret, http.MethodPost, "/v1/banks/acme.ana/retain", both); answer.Code >= 300 {
		t.Fatalf("the route answered %d: %s", answer.Code, answer.Body)
	}
	conn, err := nats.Connect(c.NATS.URL)
	check(t, err)
	defer conn.Close()
	for _, body := range []string{`{"sender": {"id": "zeta.bob"}, "message": {"text": "I like rain."}}`, `{"sender": {"id": "zeta.bob"}}`} {
		_, err := conn.RequestWithContext(t.Context(), "retain.chat", []byte(body))
		check(t, err)
	}
	remembers(t, srv.Client(), "cy", "Porto")
	testenv.Eventually(t, "the messages are stored", func() bool {
		bob := events("zeta.bob")
		return strings.Contains(bob, "I like rain.") && strings.Contains(bob, `no text at the path \"message.text\"`) && strings.Contains(events("acme.ana"), "I like tea.")
	})
	if bob := events("zeta.bob"); strings.Contains(bob, "jam") {
		t.Errorf("a key of acme wrote to zeta.bob: %s", bob)
	}
}
