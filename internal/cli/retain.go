package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/files"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/server"
)

// A retainRun is one run of the retain command.
type retainRun struct {
	files   []string
	tenant  string
	options files.Options
	stdin   io.Reader
	console *progressLine
	banks   map[string]bool
	result  retainResult
	// hasTextFile is set once noteOnTextFiles has been given.
	hasTextFile bool
}

const noteOnTextFiles = "a text file is added to the document of its name. If you edit or extend it, forget that document " +
	"before you retain it again, or the text around each change is remembered twice"

type retainResult struct {
	Events     int64 `json:"events"`
	Banks      int   `json:"banks"`
	BadRecords int64 `json:"bad_records"`
	// Waited is set by --wait, and Estimate by --dry-run.
	Waited   *waitResult `json:"waited,omitempty"`
	Estimate *estimate   `json:"estimate,omitempty"`
}

func newRetainCommand() *cobra.Command {
	var options files.Options
	var wait, dryRun, asJSON bool
	cmd := &cobra.Command{
		Use:   "retain FILE...",
		Short: "Publish files of things to remember",
		Long: `Publish JSON, JSON Lines, CSV or text files to NATS_URL; "-" is standard input.
It also reads chats from ChatGPT, Claude, Claude Code, Codex, Gemini, LangChain,
Messenger, ShareGPT, Slack and WhatsApp, as they are exported.

Each record goes to its bank_id, or else to --bank. A bad record is named with
its file and line, the rest go on, and the exit status is 1. Running it again,
even much later, adds only the records that are new. A record that was edited
under its id is rejected, which --wait reports. Text files, and files that
replace a document, get a note on how to change them.`,
		Example: `  retaind retain --dry-run history.jsonl
  retaind retain --wait history.jsonl
  retaind retain --bank ana conversations.json
  retaind retain --map content=text,bank=customer,timestamp=sent tickets.csv
  echo "I moved to Lisbon in May." | retaind retain --bank ana -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := checkRetainInput(paths, options, cmd.Flags().Changed("bank")); err != nil {
				return err
			}
			tenant, err := chosenTenant(cmd)
			if err != nil {
				return err
			}
			run := &retainRun{
				files: paths, tenant: tenant, options: options, stdin: cmd.InOrStdin(),
				console: newProgressLine(cmd.ErrOrStderr()), banks: map[string]bool{},
			}
			switch ctx := cmd.Context(); {
			case dryRun:
				err = run.estimate(ctx)
			case wait:
				err = run.publishAndWait(ctx)
			default:
				_, err = run.publish(ctx, func(int, files.Message) error { return nil })
			}
			run.console.clear()
			if err != nil {
				return err
			}
			return errors.Join(run.result.print(cmd.OutOrStdout(), asJSON), run.result.err())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Bank, "bank", "", "the bank of records that have no bank_id")
	flags.StringVar(&options.Format, "format", "", "json, csv, text or whatsapp (default: from the file's name or its start)")
	flags.StringVar((*string)(&options.Map), "map", "", "where records keep their fields, as in content=text,name=sender.name,bank=user")
	flags.StringVar(&options.DateOrder, "date-order", "", "dmy, mdy or ymd, for dates such as 03/04/26 (default: as the file's other dates show)")
	flags.StringVar(&options.Encoding, "encoding", "", "such as windows-1252 or gbk (default: UTF-8, or UTF-16 with a byte-order mark)")
	flags.BoolVar(&wait, "wait", false, "flush, and return once all is consolidated; fail if an event gave up or was rejected")
	flags.BoolVar(&dryRun, "dry-run", false, "check the files and estimate the cost, with no server")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	addTenantFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("wait", "dry-run")
	return cmd
}

// checkRetainInput finds a mistake on the command line before anything is published.
func checkRetainInput(files []string, options files.Options, hasBank bool) error {
	if err := memory.CheckBank(options.Bank); hasBank && err != nil {
		return fmt.Errorf("--bank: %w", err)
	}
	for _, file := range files {
		if file == "-" {
			continue
		}
		if info, err := os.Stat(file); err != nil {
			return fmt.Errorf("%s: %w", printable(file), withoutPath(err))
		} else if info.IsDir() {
			return fmt.Errorf("%s is a directory; name the files in it", printable(file))
		}
	}
	return options.Check()
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// publish sends every valid record, tells sent of each, and returns the last stream sequence.
func (r *retainRun) publish(ctx context.Context, sent func(file int, m files.Message) error) (uint64, error) {
	settings, err := server.NATSConfigFromEnv()
	if err != nil {
		return 0, err
	}
	js, err := settings.Connect()
	if err != nil {
		return 0, err
	}
	defer js.Conn().Close()
	c, err := client.New(js, client.WithNamespace(string(settings.Namespace)), client.WithSourcePrefix(settings.SourcePrefix), client.WithTenant(r.tenant))
	if err != nil {
		return 0, err
	}
	window := c.NewPublisher()
	err = r.read(ctx, func(file int, m files.Message) (err error) {
		// A replace or a bare flush must keep its place among the other messages.
		if len(m.Events) == 0 || m.Events[0].Version > 0 {
			err = window.SendReplace(ctx, m.Bank, m.Body)
		} else {
			err = window.Send(ctx, m.Bank, m.Events[0].ID, m.Body)
		}
		if err != nil {
			return err
		}
		return sent(file, m)
	})
	var sequence uint64
	if err == nil {
		sequence, err = window.Flush(ctx)
	}
	if err != nil {
		return 0, fmt.Errorf("%w; not all is published, so run this again", err)
	}
	return sequence, nil
}

// read gives take every valid record, and reports the others.
func (r *retainRun) read(ctx context.Context, take func(file int, m files.Message) error) error {
	r.options.Namer = files.NewNamer()
	for file := range r.files {
		if err := r.readFile(ctx, file, take); err != nil {
			return err
		}
	}
	r.result.Banks = len(r.banks)
	return nil
}

func (r *retainRun) readFile(ctx context.Context, file int, take func(int, files.Message) error) error {
	bad := func(line int, err error) {
		r.result.BadRecords++
		r.console.say("%s: %v", r.place(file, line), withoutPath(err))
	}
	source, err := openSource(ctx, r.files[file], r.stdin)
	if err != nil {
		bad(0, err)
		return nil
	}
	defer func() { _ = source.Close() }()
	options := r.options
	options.Notice = func(text string) { r.console.say("%s: note: %s", r.place(file, 0), text) }

	for m, flaw := range files.Read(source, source.name, options) {
		if err := ctx.Err(); err != nil {
			return err
		}
		bank := fullName(r.tenant, m.Bank)
		if flaw = cmp.Or(flaw, memory.CheckBank(bank)); flaw != nil {
			bad(m.Line, flaw)
			continue
		}
		if err := take(file, m); errors.Is(err, nats.ErrMaxPayload) {
			bad(m.Line, err)
			continue
		} else if err != nil {
			return err
		}
		if m.IsChunk && source.name != "" && !r.hasTextFile {
			r.hasTextFile = true
			options.Notice(noteOnTextFiles)
		}
		r.banks[bank] = true
		r.result.Events += int64(len(m.Events))
		if r.console.due() {
			r.console.show("%s%s, %s", r.place(file, 0), source.progress(), view.Plural(r.result.Events, "event"))
		}
	}
	return ctx.Err()
}

// place names a line of a file, or with 0 the whole file.
func (r *retainRun) place(file, line int) string {
	name := r.files[file]
	if name == "-" {
		name = "stdin"
	}
	if line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, line)
}

func (r retainResult) print(w io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(w, r)
	}
	events := view.Plural(r.Events, "event") + " to " + view.Plural(int64(r.Banks), "bank")
	text := "Published " + events + ".\n"
	if r.Estimate != nil {
		text = "Would publish " + events + ".\n" + r.Estimate.String()
	} else if r.Waited != nil && r.Events > 0 {
		text += r.Waited.String()
	}
	_, err := io.WriteString(w, text)
	return err
}

func (r retainResult) err() error {
	var bad, failed error
	if r.BadRecords > 0 {
		bad = fmt.Errorf("left out %s", view.Plural(r.BadRecords, "bad record"))
	}
	if r.Waited != nil {
		failed = r.Waited.err()
	}
	return errors.Join(bad, failed)
}
