package pg

import (
	"crypto/sha256"
	"encoding/binary"
)

// Digest hashes parts to a key of 16 bytes. Each is hashed with its length, so
// none runs into the next. The keys are stored, so the recipe can never change.
func Digest(parts ...string) []byte {
	var buffer [512]byte
	input := buffer[:0]
	for _, part := range parts {
		input = append(binary.AppendUvarint(input, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(input)
	return sum[:16]
}
