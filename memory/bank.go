package memory

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

const maxBankBytes = 256

// CheckBank reports whether bank can name a bank: 1 to 256 bytes of UTF-8,
// without NUL. Names are never cleaned or folded, which could merge two banks.
func CheckBank(bank string) error {
	switch {
	case bank == "":
		return errors.New("the bank's name is empty")
	case len(bank) > maxBankBytes:
		return fmt.Errorf("the bank's name has %d bytes, and the limit is %d", len(bank), maxBankBytes)
	case !utf8.ValidString(bank):
		return errors.New("the bank's name is not UTF-8")
	case strings.ContainsRune(bank, 0):
		return errors.New("the bank's name contains NUL")
	}
	return nil
}

// EncodeBank returns bank as one subject token, by percent-encoding every byte
// but A-Z, a-z, 0-9, '_' and '-'.
func EncodeBank(bank string) string {
	const hex = "0123456789ABCDEF"
	token := make([]byte, 0, len(bank))
	for _, c := range []byte(bank) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-' {
			token = append(token, c)
		} else {
			token = append(token, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(token)
}

// DecodeBank returns the valid bank that the end of a subject names. Only '%'
// has to be encoded there: dots, for one, may stand as they are.
func DecodeBank(token string) (string, error) {
	bank, err := url.PathUnescape(token)
	if err != nil {
		return "", errors.New("the bank's name has a '%' without two hex digits; write '%' itself as %25")
	}
	if err := CheckBank(bank); err != nil {
		return "", err
	}
	return bank, nil
}
