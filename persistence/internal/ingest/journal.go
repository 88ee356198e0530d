package ingest

import (
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/journal"
)

// entryOf keeps the messages as they were published, which is far smaller than their events may be.
func entryOf(deliveries []Delivery) journal.Entry {
	messages := make([]journal.Message, len(deliveries))
	for i, d := range deliveries {
		messages[i] = journal.Message{
			Bank: []byte(d.Message.Bank), Header: d.Message.Header, Body: d.Message.Body, Identity: d.Identity, Published: d.Published, Trace: d.Trace,
			Map: string(d.Message.Map),
		}
		if len(d.Rejections) == 1 && d.Rejections[0].Cause == unstorable {
			messages[i].Unstorable = d.Rejections[0].Detail
		}
	}
	return journal.Entry{Messages: messages}
}

// Redeliver returns the deliveries that an entry was made from.
func Redeliver(messages []journal.Message) []Delivery {
	deliveries := make([]Delivery, len(messages))
	for i, m := range messages {
		message := memory.Message{Bank: string(m.Bank), Header: m.Header, Body: m.Body, Identity: m.Identity, Map: memory.FieldMap(m.Map)}
		deliveries[i] = Delivery{Parsed: memory.Parse(message), Identity: m.Identity, Published: m.Published, Trace: m.Trace, Message: message}
		if m.Unstorable != "" {
			deliveries[i] = deliveries[i].Unstorable(m.Unstorable)
		}
	}
	return deliveries
}

const unstorable = "unstorable"

// Unstorable returns the delivery with one rejection in place of all that it holds.
func (d Delivery) Unstorable(why string) Delivery {
	d.Events, d.Rejections = nil, []memory.Rejection{{Cause: unstorable, Detail: why, Body: d.Message.Body}}
	return d
}
