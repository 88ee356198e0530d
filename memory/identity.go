package memory

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
)

// Ids and fingerprints are stored, so their recipes can never change.

// digest hashes fields, each with its length, so that none runs into the next.
func digest(fields ...string) [16]byte {
	input := make([]byte, 0, 1024)
	for _, field := range fields {
		input = append(binary.AppendUvarint(input, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(input)
	return [16]byte(sum[:16])
}

func derivedID(prefix string, sum [16]byte) string { return prefix + hex.EncodeToString(sum[:]) }

// partID names an item or turn after its place in its envelope.
func partID(envelope string, index int) string {
	suffix := "#" + strconv.Itoa(index)
	if len(envelope)+len(suffix) > maxIDBytes {
		envelope = derivedID("msg-", digest(envelope))
	}
	return envelope + suffix
}

// fingerprint sets what e shares with its duplicates: the content, speaker, document
// and timestamp. With no timestamp, they are duplicates only within the dedup window.
func (e *Event) fingerprint() {
	e.Windowed = e.Time.IsZero()
	instant := ""
	if !e.Windowed {
		instant = strconv.FormatInt(e.Time.UnixMicro(), 10)
	}
	e.Fingerprint = digest("event", e.Content, e.Role, e.Name, e.DocumentID, instant)
}

// occurrences counts how often each text has been said in one conversation.
type occurrences map[[16]byte]int

// identify gives a turn with no id one that stays the same when the history is resent:
// a hash of its text, and of how often that text has been said before it.
func (seen occurrences) identify(turn *Event, hasID bool) {
	text := digest(turn.DocumentID, turn.Role, turn.Name, turn.Content)
	seen[text]++
	turn.Turn = true
	if hasID {
		return
	}
	sum := digest("turn", string(text[:]), strconv.Itoa(seen[text]))
	turn.ID = derivedID("turn-", sum)
	if turn.DocumentID == "" {
		turn.Fingerprint, turn.Windowed = sum, true
	}
}
