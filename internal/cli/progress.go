package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// A progressLine is a line that a terminal keeps redrawing below the messages.
// A file or a pipe gets only the messages.
type progressLine struct {
	w        io.Writer
	terminal bool
	shown    time.Time // zero while the line is clear
}

func newProgressLine(w io.Writer) *progressLine {
	file, ok := w.(*os.File)
	return &progressLine{w: w, terminal: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

// due reports whether the line is worth drawing again.
func (p *progressLine) due() bool {
	return p.terminal && time.Since(p.shown) > 100*time.Millisecond
}

func (p *progressLine) show(format string, args ...any) {
	if p.terminal {
		// Turn wrapping off while drawing, or a long line would leave its first rows
		// behind.
		_, _ = fmt.Fprintf(p.w, "\r\x1b[K\x1b[?7l%s\x1b[?7h", printable(fmt.Sprintf(format, args...)))
		p.shown = time.Now()
	}
}

func (p *progressLine) say(format string, args ...any) {
	p.clear()
	_, _ = fmt.Fprintln(p.w, printable(fmt.Sprintf(format, args...)))
}

func (p *progressLine) clear() {
	if !p.shown.IsZero() {
		_, _ = io.WriteString(p.w, "\r\x1b[K")
		p.shown = time.Time{}
	}
}
