package memory

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Parse returns the events in m, and a rejection for whatever is not one. It
// never fails, and it gives the same result on every delivery of a message.
// docs/events.md describes the format. The result may share memory with m.Body,
// and events may share their Tags and Metadata.
func Parse(m Message) Parsed {
	var p parser
	var root draft
	f := p.open(m, &root)
	if f == nil {
		var body gjson.Result
		contentType := cmp.Or(headerValue(m.Header, "Content-Type"), headerValue(m.Header, "ce-datacontenttype"))
		switch body, f = readBody(m.Body, contentType); {
		case f != nil:
		case m.Map != "" && headerValue(m.Header, UnmappedHeader) == "":
			f = p.mapped(&root, m.Map, body, m.Body)
		default:
			f = p.event(&root, body, m.Body, "")
		}
	}
	if f = cmp.Or(p.excess, f); f != nil {
		p.Events, p.Rejections = nil, nil
		p.reject(&root, f, m.Body[:min(len(m.Body), maxMessageBytes)], "")
	}
	return p.Parsed
}

// A parser collects what one message holds.
type parser struct {
	Parsed
	identity string
	parts    int // items and turns so far
	copied   int // bytes that they can have inherited
	versions int
	// excess is set when the message as a whole is over a limit, and is then rejected whole.
	excess *flaw
}

// open reads the subject and the headers.
func (p *parser) open(m Message, root *draft) *flaw {
	p.identity = m.Identity
	// The broker's id is only a fallback, so one that is too long is hashed and not rejected.
	if root.ID = headerValue(m.Header, "Nats-Msg-Id"); len(root.ID) > maxIDBytes {
		root.ID = derivedID("msg-", digest(root.ID))
	}
	var err error
	if p.Bank, err = DecodeBank(m.Bank); err != nil {
		// Escaped once more, the subject is a valid name, and not that of a bank in use.
		// It stays within the sender's tenant, whose permission the broker has checked.
		likeness := "%" + EncodeBank(m.Bank)
		first, rest, dotted := strings.Cut(m.Bank, ".")
		if tenant, err := DecodeBank(first); dotted && err == nil && CheckTenant(tenant) == nil {
			likeness = tenant + ".%" + EncodeBank(rest)
		}
		p.Bank = likeness[:min(len(likeness), maxBankBytes)]
		return &flaw{causeInvalidBank, err.Error()}
	}
	return root.applyCloudHeaders(m.Header)
}

// event reads a whole message, or one item of it. For an item, place is its path,
// such as "items[2].". If event returns a flaw, it has added nothing to the result.
func (p *parser) event(d *draft, v gjson.Result, raw []byte, place string) *flaw {
	var o object
	var wrapping *flaw
	envelope := *d
	if o.read(v); o.cloudEvent && !o.content.Exists() {
		v, wrapping = d.unwrapCloudEvent(v)
		o = object{}
		o.read(v)
	}
	if f := cmp.Or(wrapping, d.apply(&o, p.Bank)); f != nil {
		return f
	}
	p.name(d)
	p.Flush = p.Flush || o.flush.Bool()
	if v.IsArray() {
		o.items = v
	}
	hasContent, hasMessages, hasItems := !absent(o.content), !absent(o.messages), !absent(o.items)
	switch {
	case o.flush.Bool() && !o.content.Exists() && !hasMessages && !hasItems && !d.replace:
		return nil // only a flush
	case hasContent && (hasMessages || hasItems) || hasMessages && hasItems:
		return invalidField("send only one of content, messages and items")
	case hasItems && place != "":
		return invalidField("an item cannot hold items")
	case envelope.Version > 0 && (!d.replace || d.DocumentID != envelope.DocumentID):
		return invalidField("these items replace one document as a whole; send this one in another message")
	case d.replace && d.DocumentID == "" && !hasItems:
		return invalidField(`update_mode "replace" needs a document_id`)
	case d.replace && d.DocumentID != "" && d.Version == 0:
		if p.versions++; p.versions > maxVersions {
			p.excess = overLimit("the message", maxVersions, "replaces")
		}
		d.Version, d.Listed = p.versions, hasItems
		if !strings.HasPrefix(d.ID, p.lastResortID()) {
			d.VersionID = d.ID
		}
	}
	if hasItems || hasMessages {
		events, rejections := len(p.Events), len(p.Rejections)
		var f *flaw
		if hasItems {
			f = p.items(d, o.items, v.IsArray() && isChat(v))
		} else {
			f = p.conversation(d, o.messages, place)
		}
		if d.Version != envelope.Version && len(p.Rejections) > rejections {
			// Storing only the good parts would erase the old text of the bad one.
			first := p.Rejections[rejections]
			p.Events, p.Rejections = p.Events[:events], p.Rejections[:rejections]
			return &flaw{first.Cause, strings.TrimPrefix(first.Detail, place) + " (so this version is rejected whole, and the document stays as it was)"}
		}
		return f
	}
	var f *flaw
	if d.Content, f = contentText(o.content); f != nil {
		return f
	}
	if strings.TrimSpace(d.Content) == "" {
		return &flaw{causeNoContent, "there is no text to remember; send content, messages or items"}
	}
	d.fingerprint()
	p.accept(d, raw)
	return nil
}

// items reads a batch. If it is a chat, it skips what a conversation would skip.
func (p *parser) items(envelope *draft, items gjson.Result, chat bool) *flaw {
	return p.eachPart(envelope, items, "items", func(d *draft, item gjson.Result, raw []byte, place string) *flaw {
		if chat && isSilentTurn(item) {
			return nil
		}
		return p.event(d, item, raw, place+".")
	})
}

// isChat reports whether a bare array has a part that only a conversation would have.
func isChat(array gjson.Result) (chat bool) {
	array.ForEach(func(_, part gjson.Result) bool {
		var o object
		o.read(part)
		chat = isMachineRole(o.role.Str) || o.toolCall
		return !chat
	})
	return chat
}

// isSilentTurn reports whether an item is a turn that a conversation would skip.
func isSilentTurn(item gjson.Result) bool {
	var o object
	if o.read(item); o.cloudEvent || !absent(o.messages) || !absent(o.items) {
		return false
	}
	text, f := contentText(o.content)
	return isMachineRole(o.role.Str) || f == nil && strings.TrimSpace(text) == "" && (o.content.Exists() || o.toolCall)
}

func isMachineRole(role string) bool {
	switch strings.ToLower(strings.TrimSpace(role)) {
	case "system", "developer", "tool", "function":
		return true
	}
	return false
}

// conversation makes an event of each turn in which a person or an assistant says something.
func (p *parser) conversation(envelope *draft, turns gjson.Result, place string) *flaw {
	seen := occurrences{}
	return p.eachPart(envelope, turns, place+"messages", func(d *draft, turn gjson.Result, raw []byte, _ string) *flaw {
		var o object
		o.read(turn)
		p.Flush = p.Flush || o.flush.Bool()
		if isMachineRole(cmp.Or(o.role.Str, d.Role)) {
			return nil
		}
		f := d.apply(&o, p.Bank)
		if f == nil {
			d.Content, f = contentText(o.content)
		}
		switch {
		case f != nil:
			return f
		case !o.content.Exists() && turn.Type != gjson.String && !o.toolCall:
			return &flaw{causeNoContent, "the turn has no content; null marks one with nothing to remember"}
		case strings.TrimSpace(d.Content) == "":
			return nil
		case d.replace != envelope.replace || d.replace && d.DocumentID != envelope.DocumentID:
			return invalidField("a conversation replaces one document as a whole; set update_mode and document_id beside messages")
		}
		seen.identify(&d.Event, !absent(o.id))
		p.accept(d, raw)
		return nil
	})
}

// eachPart reads each element of an array into a copy of its envelope. An element
// with a flaw is rejected, and the others are still read.
func (p *parser) eachPart(envelope *draft, array gjson.Result, name string, read func(*draft, gjson.Result, []byte, string) *flaw) *flaw {
	if !array.IsArray() {
		return invalidField(name[strings.LastIndexByte(name, '.')+1:] + " must be an array")
	}
	index := 0
	array.ForEach(func(_, part gjson.Result) bool {
		if p.parts++; p.parts > maxParts {
			p.excess = overLimit("the message", maxParts, "items and turns")
			return false
		}
		d, raw, place := *envelope, []byte(part.Raw), name+"["+strconv.Itoa(index)+"]"
		d.ID = partID(envelope.ID, index)
		if f := read(&d, part, raw, place); f != nil {
			p.reject(&d, f, raw, place+": ")
		}
		index++
		return p.excess == nil
	})
	return nil
}

func (p *parser) name(d *draft) {
	if d.ID == "" {
		d.ID = p.lastResortID()
	}
}

// lastResortID is the id of a message that states none. It is the same on every delivery.
func (p *parser) lastResortID() string { return derivedID("msg-", digest(p.identity)) }

func (p *parser) accept(d *draft, raw []byte) {
	if p.copied += d.copiedBytes(); p.copied > maxCopiedBytes {
		p.excess = overLimit("what is copied from the envelope to its items and turns", maxCopiedBytes, "bytes")
	}
	d.Raw = raw
	p.Events = append(p.Events, d.Event)
}

// reject keeps only the part's own bytes, so that the rejections of a message
// together are never larger than its text.
func (p *parser) reject(d *draft, f *flaw, raw []byte, place string) {
	p.name(d)
	if raw == nil {
		raw = []byte{}
	}
	p.Rejections = append(p.Rejections, Rejection{
		ID: d.ID, DocumentID: d.DocumentID, Cause: f.cause, Detail: place + f.detail, Body: raw,
	})
}

// headerValue finds a header in any letter case, which NATS itself does not. If there
// are several spellings, it takes the one that sorts first, so that every delivery agrees.
func headerValue(header map[string][]string, name string) string {
	var spelling, value string
	for key, values := range header {
		if len(values) > 0 && strings.EqualFold(key, name) && (spelling == "" || key < spelling) {
			spelling, value = key, values[0]
		}
	}
	return strings.TrimSpace(Clean(value))
}
