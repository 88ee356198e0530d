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

// fingerprint makes e a duplicate of whatever says the same at the same time.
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

// identify gives a turn the identity that it keeps when the history is resent.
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
