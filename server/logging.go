package server

import (
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/retaind/retaind/internal/view"
)

// Logger returns [Config.Log] if it is set. Otherwise it returns a logger on
// standard error, which by default writes text to a terminal and JSON elsewhere.
func (c Config) Logger() zerolog.Logger {
	if c.Log != nil {
		return *c.Log
	}
	var out io.Writer = escapedJSON{os.Stderr}
	terminal := term.IsTerminal(int(os.Stderr.Fd()))
	if c.LogFormat == "text" || c.LogFormat == "auto" && terminal {
		out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly, NoColor: !terminal || os.Getenv("NO_COLOR") != ""}
	}
	level, _ := zerolog.ParseLevel(c.LogLevel) // It is checked with the other settings.
	return zerolog.New(zerolog.SyncWriter(out)).Level(level).With().Timestamp().Logger()
}

// escapedJSON escapes the control characters that JSON allows, since a log ends
// up on a terminal too.
type escapedJSON struct{ out io.Writer }

func (w escapedJSON) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.out, view.EscapeJSONControls(string(line)))
	return len(line), err
}
