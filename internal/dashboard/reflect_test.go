package dashboard_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api/apitest"
)

func TestAQuestionOnABanksPageGetsAnAnswerWithItsSourcesOrAReason(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	rig.Retain("ana", `{"id": "m-1", "content": "I like <b>tea</b>."}`)
	rig.Settle()
	session := signIn(t, rig, "s3cret")
	expect := func(method, path, form string, mentions ...string) {
		t.Helper()
		page := fetch(t, rig, method, path, form, session)
		for _, mention := range mentions {
			if !strings.Contains(page.body, mention) || strings.Contains(page.body, "<b>tea") {
				t.Errorf("%s %s lacks %q, or has remembered markup:\n%s", method, path, mention, page.body)
			}
		}
	}
	expect(http.MethodGet, "/bank/@ana", "", `action="/bank/@ana/reflect"`)
	expect(http.MethodPost, "/bank/@ana/reflect", "question=<b>tea", "&lt;b&gt;tea&lt;/b&gt;", "<h2>Sources", "m-1")
	expect(http.MethodPost, "/pause", "")
	expect(http.MethodPost, "/bank/@ana/reflect", "question=tea", "paused for the whole fleet")
}
