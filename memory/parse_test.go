package memory_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retaind/retaind/memory"
)

// message takes its headers as pairs of name and value.
func message(body string, header ...string) memory.Message {
	m := memory.Message{Bank: "ana", Body: []byte(body), Identity: "1", Header: map[string][]string{}}
	for i := 0; i < len(header); i += 2 {
		m.Header[header[i]] = []string{header[i+1]}
	}
	return m
}

func accepted(t *testing.T, m memory.Message) []memory.Event {
	t.Helper()
	parsed := memory.Parse(m)
	if len(parsed.Rejections) > 0 {
		t.Fatalf("rejected as %s: %s", parsed.Rejections[0].Cause, parsed.Rejections[0].Detail)
	}
	return parsed.Events
}

func repeated(element string, n int) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

var may30 = time.Date(2026, 5, 30, 9, 0, 0, 0, time.UTC)

var validMessages = map[string]struct {
	message memory.Message
	want    []memory.Event // a want with no ID takes any
}{
	"every field": {
		message(`{"id":"m","bank_id":"ana","content":"Hi","role":"user","name":"Ana","context":"chat","document_id":"d",
			"timestamp":"2026-05-30T09:00:00Z","tags":["a","b"],"metadata":{"n": 1},"unknown":[1]}`),
		[]memory.Event{{ID: "m", Content: "Hi", Role: "user", Name: "Ana", Context: "chat", DocumentID: "d",
			Time: may30, Tags: []string{"a", "b"}, Metadata: []byte(`{"n": 1}`)}},
	},
	"lenient types": {
		message(`{"ID":9007199254740993,"Content":42,"document_id":7,"tags":[1,null,"","1"],"metadata":[],"timestamp":1.7801316e9}`),
		[]memory.Event{{ID: "9007199254740993", Content: "42", DocumentID: "7", Tags: []string{"1"}, Time: may30}},
	},
	"unset fields": {
		message(`{"id":"","content":"Hi","tags":null,"metadata":null,"messages":null,"timestamp":"0001-01-01T00:00:00Z"}`),
		[]memory.Event{{Content: "Hi"}},
	},
	"role as typed":   {message(`{"content":"Hi","role":" User "}`), []memory.Event{{Content: "Hi", Role: "user"}}},
	"one tag":         {message(`{"content":"Hi","tags":"a b"}`), []memory.Event{{Content: "Hi", Tags: []string{"a b"}}}},
	"byte-order mark": {message("\uFEFF\r\n" + `{"content":"Hi"}`), []memory.Event{{Content: "Hi"}}},
	"UTF-16":          {message("\xff\xfeH\x00\xe9\x00"), []memory.Event{{Content: "Hé"}}},
	"unstorable characters": {
		message(`{"id":"a\u0000b","content":"\ud800\u0041 \ud83d\ude00 \\u0000 ` + "\xff\x00" + `","metadata":{"k\u0000":"\uDC00"}}`),
		[]memory.Event{{ID: "ab", Content: "\uFFFDA 😀 \\u0000 \uFFFD", Metadata: []byte("{\"k\":\"\uFFFD\"}")}},
	},
	"plain text":         {message(`"Hi," I said`, "nats-msg-id", "n"), []memory.Event{{ID: "n", Content: `"Hi," I said`}}},
	"text marked so":     {message("[1] Hi", "content-type", "Text/Plain; charset=utf-8"), []memory.Event{{Content: "[1] Hi"}}},
	"JSON string":        {message(`"Hi"`, "Content-Type", "application/json"), []memory.Event{{Content: "Hi"}}},
	"brackets in a text": {message(`{"content":"\"` + strings.Repeat("[", 99) + `"}`), []memory.Event{{Content: `"` + strings.Repeat("[", 99)}}},
	"own id first":       {message(`{"id":"m","content":"Hi"}`, "Nats-Msg-Id", "n", "ce-specversion", "1.0", "ce-id", "c"), []memory.Event{{ID: "m", Content: "Hi"}}},
	"binary CloudEvent": {
		message("Hi", "Nats-Msg-Id", "n", "Ce-Specversion", "1.0", "Ce-Id", "c%201", "Ce-Time", "2026-05-30T09:00:00Z"),
		[]memory.Event{{ID: "c 1", Content: "Hi", Time: may30}},
	},
	"structured CloudEvent": {
		message(`{"specversion":"1.0","id":"c","time":"2026-05-30T09:00:00Z","data":{"content":"Hi"}}`, "Nats-Msg-Id", "n"),
		[]memory.Event{{ID: "c", Content: "Hi", Time: may30}},
	},
	"batch of CloudEvents": {
		message(`[{"specversion":"1.0","id":"a","data":"[1] Hi"},{"specversion":"1.0","id":"b","data_base64":"SGk="},
			{"specversion":"1.0","id":"c","data":"{\"content\":\"Hi\"}"}]`),
		[]memory.Event{{ID: "a", Content: "[1] Hi"}, {ID: "b", Content: "Hi"}, {ID: "c", Content: "Hi"}},
	},
	"items inherit": {
		message(`{"id":"e","role":"user","tags":["a"],"items":["One",{"id":"x","content":"Two","tags":[]},{"content":"Three","role":"bot"}]}`),
		[]memory.Event{
			{ID: "e#0", Content: "One", Role: "user", Tags: []string{"a"}},
			{ID: "x", Content: "Two", Role: "user"},
			{ID: "e#2", Content: "Three", Role: "bot", Tags: []string{"a"}},
		},
	},
	"turns": {
		message(`{"timestamp":"2026-05-30 09:00","messages":[{"role":"System","content":"x"},{"role":"developer","content":"x"},
			{"role":"user","content":[{"type":"text","text":"One"},{"type":"image_url"},{"type":"input_text","text":"Two"}]},
			{"role":"assistant","content":null},{"role":"assistant","tool_calls":[]},{"role":"tool","content":{"x":1}},
			{"role":"user","content":[{"type":"tool_result","text":"x"}]},{"id":"t","role":"assistant","content":"Three"}]}`),
		[]memory.Event{
			{Content: "One\nTwo", Role: "user", Time: may30, Turn: true},
			{ID: "t", Content: "Three", Role: "assistant", Time: may30, Turn: true},
		},
	},
	"only skipped turns": {message(`{"messages":[{"role":"system","content":"x"}]}`), nil},
	"one version": {
		message(`{"update_mode":"replace","document_id":"d","items":["A",{"messages":["B"]}]}`),
		[]memory.Event{{Content: "A", DocumentID: "d", Version: 1, Listed: true}, {Content: "B", DocumentID: "d", Version: 1, Listed: true, Turn: true}},
	},
	"bare array of turns": {
		message(`[{"role":"system","content":"x"},{"role":"user","content":"Hi"},{"role":"assistant","content":null},{"role":"tool","content":"x"}]`),
		[]memory.Event{{Content: "Hi", Role: "user"}},
	},
	"versions": {
		message(`{"document_id":"d","items":[{"content":"A","update_mode":"replace"},{"messages":["B","C"],"update_mode":"replace"},"D"]}`),
		[]memory.Event{
			{Content: "A", DocumentID: "d", Version: 1},
			{Content: "B", DocumentID: "d", Version: 2, Turn: true},
			{Content: "C", DocumentID: "d", Version: 2, Turn: true},
			{Content: "D", DocumentID: "d"},
		},
	},
}

func TestEveryValidFormIsRead(t *testing.T) {
	t.Parallel()
	for name, c := range validMessages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := accepted(t, c.message)
			for i := range min(len(got), len(c.want)) {
				if c.want[i].ID == "" {
					got[i].ID = ""
				}
			}
			if diff := cmp.Diff(c.want, got, cmpopts.IgnoreFields(memory.Event{}, "Fingerprint", "Windowed", "Raw")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func withField(name, value string) memory.Message {
	return message(fmt.Sprintf(`{"content":"secret",%q:%s}`, name, value))
}

func textOf(n int) string { return `"` + strings.Repeat("x", n) + `"` }

func invalidMessages() map[string]struct {
	message       memory.Message
	cause, detail string
} {
	return map[string]struct {
		message       memory.Message
		cause, detail string
	}{
		"empty":                 {message(""), "no_content", "send content"},
		"blank":                 {withField("content", `" \u0000"`), "no_content", "send content"},
		"cut off":               {message(`{"content":"secret`), "invalid_json", "byte 18"},
		"two objects":           {message(`{"content":"a"} {"content":"b"}`), "invalid_json", "text/plain"},
		"binary":                {message("\x1f\x8b\x08\x00\x02\x03secret"), "not_text", "binary"},
		"bad subject":           {memory.Message{Bank: "50%", Body: []byte("secret")}, "invalid_bank", "%25"},
		"long subject":          {memory.Message{Bank: strings.Repeat("é", 200), Body: []byte("secret")}, "invalid_bank", "256"},
		"other bank":            {withField("bank_id", `"Ana"`), "bank_mismatch", "bank_id"},
		"ambiguous date":        {withField("timestamp", `"03/04/2026"`), "invalid_timestamp", "ambiguous"},
		"object as content":     {withField("content", `{"a":"secret"}`), "invalid_field", "content"},
		"object as id":          {withField("id", `{}`), "invalid_field", "id"},
		"text as metadata":      {withField("metadata", `"secret"`), "invalid_field", "metadata"},
		"unknown mode":          {withField("update_mode", `"secret"`), "invalid_field", "update_mode"},
		"replace what":          {withField("update_mode", `"replace"`), "invalid_field", "document_id"},
		"content and turns":     {withField("messages", `["a"]`), "invalid_field", "only one"},
		"text as turns":         {message(`{"messages":"secret"}`), "invalid_field", "array"},
		"bad turn in a version": {message(`{"document_id":"d","update_mode":"replace","messages":["secret",{}]}`), "no_content", "messages[1]"},
		"bad item in a version": {message(`{"document_id":"d","update_mode":"replace","items":["secret",{"messages":[{}]}]}`), "no_content", "rejected whole"},
		"no data":               {message(`{"specversion":"1.0","id":"c"}`), "no_content", "data"},
		"bad Base64":            {message(`{"specversion":"1.0","data_base64":"!"}`), "invalid_field", "Base64"},
		"long id":               {withField("id", textOf(513)), "over_limit", "512 bytes"},
		"long document":         {withField("document_id", textOf(513)), "over_limit", "512 bytes"},
		"long context":          {withField("context", textOf(8193)), "over_limit", "8192 bytes"},
		"long tag":              {withField("tags", textOf(257)), "over_limit", "256 bytes"},
		"many tags":             {withField("tags", repeated("1", 101)), "over_limit", "100 tags"},
		"large metadata":        {withField("metadata", `{"a":`+textOf(65536)+`}`), "over_limit", "65536 bytes"},
		"deep":                  {message(strings.Repeat("[", 1<<20)), "over_limit", "64 levels"},
		"many items":            {message(repeated("1", 10_001)), "over_limit", "10000 items"},
		"many replaces":         {message(repeated(`{"document_id":"d","update_mode":"replace","content":"a"}`, 101)), "over_limit", "100 replaces"},
		"many nested turns":     {message(repeated(`{"messages":`+repeated(`"a"`, 100)+`}`, 100)), "over_limit", "10000 items"},
		"large":                 {message(strings.Repeat("x", 8<<20+1)), "over_limit", "8388608 bytes"},
		"amplified": {
			message(`{"metadata":{"a":` + textOf(60_000) + `},"messages":` + repeated(`"a"`, 300) + `}`), "over_limit", "16777216 bytes",
		},
	}
}

func TestAnInvalidMessageIsKeptWithItsCause(t *testing.T) {
	t.Parallel()
	for name, c := range invalidMessages() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := memory.Parse(c.message)
			if len(got.Events) != 0 || len(got.Rejections) != 1 {
				t.Fatalf("%d events and %d rejections, want one rejection", len(got.Events), len(got.Rejections))
			}
			r := got.Rejections[0]
			if r.Cause != c.cause || !strings.Contains(r.Detail, c.detail) || strings.Contains(r.Detail, "secret") {
				t.Errorf("got %s: %s, want %s naming %q and no content", r.Cause, r.Detail, c.cause, c.detail)
			}
			if string(r.Body) != string(c.message.Body[:min(len(c.message.Body), 8<<20)]) {
				t.Error("the body was not kept")
			}
			if err := memory.CheckBank(got.Bank); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestABadPartIsRejectedAlone(t *testing.T) {
	t.Parallel()
	got := memory.Parse(message(`{"id":"e","items":["A",{"id":{},"document_id":"d"},{"items":[]},
		{"document_id":"c","messages":[{"text":"x"},"B",{"content":"x","document_id":"z","update_mode":"replace"}]}]}`))
	if len(got.Events) != 2 || got.Events[0].Content != "A" || got.Events[1].Content != "B" {
		t.Errorf("events = %+v, want A and B", got.Events)
	}
	var rejected []string
	for _, r := range got.Rejections {
		place, _, _ := strings.Cut(r.Detail, ":")
		rejected = append(rejected, fmt.Sprintf("%s %s %s %s %s", r.ID, r.DocumentID, place, r.Cause, r.Body))
	}
	if diff := cmp.Diff([]string{
		`e#1 d items[1] invalid_field {"id":{},"document_id":"d"}`,
		`e#2  items[2] invalid_field {"items":[]}`,
		`e#3#0 c items[3].messages[0] no_content {"text":"x"}`,
		`e#3#2 z items[3].messages[2] invalid_field {"content":"x","document_id":"z","update_mode":"replace"}`,
	}, rejected); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkParsePlainEvent(b *testing.B) {
	m := message(`{"id":"m-17","content":"I moved to Lisbon in May, and I am still looking for a good piano teacher.",
		"role":"user","timestamp":"2026-05-30T09:00:00Z","tags":["profile"],"metadata":{"app":"web"}}`, "Nats-Msg-Id", "n")
	b.ReportAllocs()
	for b.Loop() {
		memory.Parse(m)
	}
}

func ExampleParse() {
	parsed := memory.Parse(memory.Message{
		Bank: "ana%40example.org",
		Body: []byte(`{"id": "b", "items": [{"content": "I moved to Lisbon."}, {"content": "Hi", "timestamp": "03/04/2026"}]}`),
	})
	fmt.Println(parsed.Bank)
	fmt.Println(parsed.Events[0].ID, parsed.Events[0].Content)
	fmt.Println(parsed.Rejections[0].ID, parsed.Rejections[0].Cause)
	// Output:
	// ana@example.org
	// b#0 I moved to Lisbon.
	// b#1 invalid_timestamp
}

func TestAnItemCannotLeaveTheVersionThatItsEnvelopeBegan(t *testing.T) {
	t.Parallel()
	got := memory.Parse(message(`{"update_mode":"replace","document_id":"d",
		"items":["A",{"content":"B","document_id":"e"},{"content":"C","update_mode":"append"}]}`))
	if len(got.Events) != 0 || len(got.Rejections) != 1 || got.Rejections[0].Cause != "invalid_field" {
		t.Errorf("got %+v", got)
	}
}
