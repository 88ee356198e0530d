package memory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestAMappedMessageIsReadByItsPaths(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fields     memory.FieldMap
		body, want string
	}{
		{"content=text, name=sender.name", `{"id":7,"text":"Hi","content":"x","items":[1],"sender":{"name":"Ana"}}`, "ana: 7|Ana|Hi"},
		{"content=Parts.1.a.b,name=", `{"id":7,"name":"created","parts":[0,{"a.b":"Hi"}]}`, "ana: 7||Hi"},
		{"content=text,id=ID", `{"id":1,"ID":2,"Id":3,"text":"Hi"}`, "ana: 2||Hi"},
		{"bank=id,id=n", `{"id":12345678901234567890,"n":7,"content":"Hi"}`, "12345678901234567890: 7||Hi"},
		{"content=data.text,bank=subject", `{"specversion":"1.0","id":7,"subject":"bob","data":{"text":"Hi"}}`, "bob: 7||Hi"},
		{"messages=log", `{"content":"x","log":[{"id":7,"content":"Hi"}]}`, "ana: 7||Hi"},
		{"content=text", `{"text":"Hi","bank_id":"bob"}`, "ana: bank_mismatch"},
		{"content=a.text,bank=user,document=chat", `{"user":"bob","chat":"d","content":"Hi"}`, `bob: no_content in "d": the map finds no text at the path "a.text"`},
		{"content=text", `{"text":{"a":1}}`, `ana: no_content in "": the map finds no text at the path "text"`},
		{"content=text", `Plain`, `ana: no_content in "": the map finds no text at the path "text"`},
		{"bank=user.id", `{"content":"Hi"}`, `ana: invalid_bank in "": the map finds no valid bank at the path "user.id"`},
		{"bank=user", `{"content":"Hi","user":{"id":1}}`, `ana: invalid_bank`},
	} {
		parsed := memory.Parse(memory.Message{Bank: "ana", Body: []byte(c.body), Map: c.fields})
		got := parsed.Bank + ": "
		for _, e := range parsed.Events {
			got += e.ID + "|" + e.Name + "|" + e.Content
		}
		for _, r := range parsed.Rejections {
			if got += fmt.Sprintf("%s in %q: %s", r.Cause, r.DocumentID, r.Detail); string(r.Body) != c.body {
				t.Errorf("the rejection of %s keeps %s", c.body, r.Body)
			}
		}
		if err := c.fields.Check(); err != nil || !strings.HasPrefix(got, c.want) || len(parsed.Events)+len(parsed.Rejections) != 1 {
			t.Errorf("%s on %s gave %s and %v, want %s", c.fields, c.body, got, err, c.want)
		}
	}
}

func TestAMalformedMapSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	for fields, want := range map[memory.FieldMap]string{
		"text=content": `"text" is no field`, "content": "needs a path", "name": "pairs", "content=a name=b": "pairs",
		"bank=a,bank_id=b": "twice", "content=a,messages=b": "only one",
	} {
		if err := fields.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", fields, err, want)
		}
	}
}
