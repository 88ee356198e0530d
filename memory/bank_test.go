package memory_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestEveryBankIsOneTokenAndComesBack(t *testing.T) {
	t.Parallel()
	plain := regexp.MustCompile(`^[A-Za-z0-9_%-]+$`)
	banks := []string{"ann.lee@example.org", "张曼婷", "%41", "a+b c", "..", strings.Repeat("é", 128)}
	for r := rune(1); r < 256; r++ {
		banks = append(banks, string(r))
	}
	for _, bank := range banks {
		token := memory.EncodeBank(bank)
		if got, err := memory.DecodeBank(token); err != nil || got != bank || !plain.MatchString(token) {
			t.Errorf("%q became %q, and then %q, %v", bank, token, got, err)
		}
	}
}

func TestAnInvalidBankIsRefusedAndNotRepaired(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"", "a%", "%zz", "a%00", "%FF", strings.Repeat("a", 257)} {
		if bank, err := memory.DecodeBank(token); err == nil {
			t.Errorf("DecodeBank(%q) = %q", token, bank)
		}
	}
}

func ExampleEncodeBank() {
	fmt.Println("retain." + memory.EncodeBank("ann.lee@example.org"))
	// Output: retain.ann%2Elee%40example%2Eorg
}
