package cli

import (
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// logger writes JSON, or text to a terminal.
func (s settings) logger(out io.Writer) zerolog.Logger {
	file, isFile := out.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	if s.LogFormat == "text" || s.LogFormat == "auto" && terminal {
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, NoColor: !terminal || os.Getenv("NO_COLOR") != ""}
	} else {
		out = inertJSON{out}
	}
	level, _ := zerolog.ParseLevel(s.LogLevel) // checked with the other settings
	return zerolog.New(zerolog.SyncWriter(out)).Level(level).With().Timestamp().Logger()
}

// inertJSON escapes the controls that JSON allows, since a log ends up on a terminal too.
type inertJSON struct{ out io.Writer }

func (w inertJSON) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.out, escapeJSONControls(string(line)))
	return len(line), err
}

// warnOfTypos names the RETAIND_ variables that nothing reads. They stop no
// start, since Kubernetes adds such names for a service called retaind.
func warnOfTypos(log zerolog.Logger) {
	known := []string{"RETAIND_POSTGRES_BIN"}
	for _, group := range []any{settings{}, natsSettings{}, remote{}} {
		for field := range reflect.TypeOf(group).Fields() {
			known = append(known, field.Tag.Get("envconfig"))
		}
	}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		ours := strings.HasPrefix(name, "RETAIND_") && !strings.HasPrefix(name, "RETAIND_SERVICE_") && !strings.HasPrefix(name, "RETAIND_PORT")
		if ours && !slices.Contains(known, name) {
			log.Warn().Str("variable", name).Msg("there is no such setting; it is ignored")
		}
	}
}
