package cli

import (
	"bufio"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// onTerminal reports whether there is someone to ask.
func onTerminal(cmd *cobra.Command) bool {
	in, ok := cmd.InOrStdin().(*os.File)
	return ok && term.IsTerminal(int(in.Fd()))
}

// confirm asks a question, and reports whether the answer was yes.
func confirm(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question + " [y/N] ")
	// A read can't be interrupted, and Ctrl-C must still end the command.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return false
	case line := <-typed:
		return line == "y" || line == "yes"
	}
}
