package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

var errNeedsAFile = errors.New("a tenant's export is read twice, so name a file, and not a pipe")

// A tenantExport says where the parts of a tenant's file are. Each bank is sent as a file of its own.
type tenantExport struct {
	header   []byte
	settings view.SettingsPatch
	banks    []exportedBank
}

type exportedBank struct {
	name         string
	offset, size int64
	firstLine    int
	records      int
}

// fileOf is one bank of the export as a file of its own, with some blank lines after the header.
func (e tenantExport) fileOf(bank exportedBank, whole io.ReaderAt, blankLines int) io.Reader {
	return io.MultiReader(
		bytes.NewReader(e.header),
		strings.NewReader(strings.Repeat("\n", blankLines)),
		io.NewSectionReader(whole, bank.offset, bank.size),
		strings.NewReader(fmt.Sprintf(`{"type":"end","lines":%d}`, 1+bank.records)))
}

// importTenant sends nothing unless the file is whole. The settings go first, so that
// they govern the work that is pending in the banks.
func (r remote) importTenant(ctx context.Context, tenant string, file *os.File) (all memory.Imported, err error) {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return all, errNeedsAFile
	}
	export, err := surveyExport(file, tenant)
	if err != nil {
		return all, fmt.Errorf("nothing was imported: %w", err)
	}
	if err := r.adoptSettings(ctx, tenant, export.settings); err != nil {
		return all, fmt.Errorf("nothing was imported: the tenant's settings: %w", err)
	}
	repeats := 0
	for done, bank := range export.banks {
		one, err := r.importBank(ctx, bank.name, export.fileOf(bank, file, 0))
		if refusal, ok := errors.AsType[*remoteError](err); ok && refusal.Code == "invalid_file" {
			// With a blank line for each one before the bank, the error names the line in the whole file.
			one, err = r.importBank(ctx, bank.name, export.fileOf(bank, file, bank.firstLine-2))
		}
		if err != nil {
			return all, fmt.Errorf("stopped after %d of %d banks. For the bank %s, %w", done, len(export.banks), printable(bank.name), err)
		}
		if one.Repeated {
			repeats++
			continue
		}
		all.Events, all.Facts = all.Events+one.Events, all.Facts+one.Facts
		all.Observations, all.MentalModels = all.Observations+one.Observations, all.MentalModels+one.MentalModels
		all.Skipped = slices.Compact(slices.Sorted(slices.Values(append(all.Skipped, one.Skipped...))))
	}
	all.Repeated = repeats > 0 && repeats == len(export.banks)
	return all, nil
}

// adoptSettings leaves alone those that the tenant sets already, which may be newer than the file.
func (r remote) adoptSettings(ctx context.Context, tenant string, patch view.SettingsPatch) error {
	path, inForce := tenantPath(tenant)+"/settings", view.Settings{}
	if err := r.call(ctx, http.MethodGet, path, nil, &inForce); err != nil {
		return err
	}
	maps.DeleteFunc(patch, func(name string, _ json.RawMessage) bool { return inForce[name].Own != nil })
	if len(patch) == 0 {
		return nil
	}
	return r.call(ctx, http.MethodPatch, path, patch, nil)
}

// surveyExport finds the banks in a tenant's file, and checks its first line, its last line
// and the banks' names. The worker checks each bank's records.
func surveyExport(file io.Reader, tenant string) (e tenantExport, _ error) {
	lines, offset, records, ended := bufio.NewReader(file), int64(0), 0, false
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return e, err
		case len(line) == 0 && ended:
			return e, nil
		case len(line) == 0:
			return e, errors.New(`the file stops before its line of type "end", so it was cut short`)
		}
		start := offset
		offset += int64(len(line))
		if line = bytes.TrimPrefix(line, []byte("\uFEFF")); len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var record struct {
			Type, Tenant   string
			Bank           string `json:"bank_id"`
			Lines, Version int
		}
		problem := ""
		switch err := json.Unmarshal(line, &record); {
		case err != nil:
			problem = "it is not a JSON object with a type"
		case ended:
			problem = "it comes after the end"
		case records == 0 && record.Tenant != tenant:
			problem = "the file is not from `retaind export --tenant " + printable(tenant) + "`; for one bank's, name the bank with --bank"
		case records == 0 && record.Version != 1:
			problem = fmt.Sprintf("the file has version %d, and this release reads version 1", record.Version)
		case records == 0:
			e.header = line
		case record.Type == "end" && record.Lines != records:
			problem = fmt.Sprintf("the file should have %d lines before its end, and has %d", record.Lines, records)
		case record.Type == "end":
			ended = true
		case record.Type == "bank" && memory.TenantOf(record.Bank) != tenant:
			problem = "its bank is not one of the tenant's"
		case record.Type == "bank":
			e.banks = append(e.banks, exportedBank{name: record.Bank, offset: start, size: offset - start, firstLine: number, records: 1})
		case len(e.banks) > 0:
			bank := &e.banks[len(e.banks)-1]
			bank.size, bank.records = offset-bank.offset, bank.records+1
		case record.Type == "settings" && json.Unmarshal(line, &e.settings) == nil:
			delete(e.settings, "type")
			delete(e.settings, "level")
		default:
			problem = "it comes before the line of type bank"
		}
		if records++; problem != "" {
			return e, fmt.Errorf("line %d: %s", number, problem)
		}
	}
}
