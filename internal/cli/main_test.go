package cli

import (
	"os"
	"testing"

	"github.com/retaind/retaind/internal/testenv"
)

// beRetaind makes the test binary run as the program, so that tests need no build.
const beRetaind = "TEST_BE_RETAIND"

func TestMain(m *testing.M) {
	if os.Getenv(beRetaind) != "" {
		Main("")
		return
	}
	testenv.Main(m)
}
