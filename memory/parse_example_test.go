package memory_test

import (
	"fmt"
	"strings"

	"github.com/retaind/retaind/memory"
)

// A conversation gives an event for each turn. A bad turn is rejected, and the others are kept.
func ExampleParse_rejection() {
	parsed := memory.Parse(memory.Message{
		Bank: memory.EncodeBank("ana"),
		Body: []byte(`{"document_id": "chat-9", "messages": [
			{"role": "system", "content": "Be brief."},
			{"role": "user", "content": "I moved to Lisbon in May."},
			{"role": "assistant", "content": "How do you like it?", "timestamp": "03/04/2026"}]}`),
	})
	for _, event := range parsed.Events {
		fmt.Printf("%s/%s %s: %s\n", parsed.Bank, event.DocumentID, event.Role, event.Content)
	}
	for _, rejection := range parsed.Rejections {
		fmt.Printf("%s: %s\n", rejection.Cause, rejection.Detail)
	}
	// Output:
	// ana/chat-9 user: I moved to Lisbon in May.
	// invalid_timestamp: messages[2]: timestamp is ambiguous: day and month could be either way round; write it like 2026-05-30
}

// Long content is cut between paragraphs where it can be, and nothing is left out.
func ExampleSplit() {
	content := strings.Repeat("Ana lives in Lisbon. ", 100) + "\n\n" + strings.Repeat("Bob keeps bees. ", 100)
	chunks := memory.Split(content)
	for _, chunk := range chunks {
		fmt.Printf("%d bytes: %.15s…\n", len(chunk), chunk)
	}
	fmt.Println(strings.Join(chunks, "") == content)
	// Output:
	// 2102 bytes: Ana lives in Li…
	// 1600 bytes: Bob keeps bees.…
	// true
}
