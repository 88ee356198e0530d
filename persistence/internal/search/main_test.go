package search_test

import (
	"testing"

	"github.com/retaind/retaind/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
