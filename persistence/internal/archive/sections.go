package archive

// formatVersion rises when a file may hold something that earlier releases would misread.
const formatVersion = 1

// A section is the records of one type.
type section struct {
	name      string
	newRecord func() record
	// export is a query for the bank $1's records, whose columns are named as their fields are in JSON.
	export string
	// insert are the statements that store its staged rows in the bank $1.
	insert []string
}

// sections are in the order of a file, in which each cites only itself and earlier ones.
var sections = []section{banks, bankSettings, events, facts, observations, mentalModels, rejections, deletions, cutoffs, versions, rebuilds}

// A record is one line of a file.
type record interface {
	setType(name string)
	// tidy makes a row that was read from the bank ready to be written.
	tidy(bank string)
	// stage checks a record that was read from a file, and adds its rows.
	stage(*stager)
}

// tagged is the start of every record.
type tagged struct {
	Type string `json:"type"`
}

func (t *tagged) setType(name string) { t.Type = name }
func (*tagged) tidy(string)           {}

// A header is the first line.
type header struct {
	tagged
	Version int `json:"version"`
	// Tenant is set if the file holds all of a tenant's banks.
	Tenant         string `json:"tenant,omitempty"`
	EmbeddingModel string `json:"embedding_model,omitempty"`
}

// A trailer is the last line, and counts the lines before it.
type trailer struct {
	tagged
	Lines int `json:"lines"`
}

const (
	headerType  = "retaind_export"
	trailerType = "end"
)

var banks = section{
	name:      "bank",
	newRecord: func() record { return &bankStart{} },
	export:    `SELECT $1::text AS bank_id, coalesce((SELECT duplicate FROM banks WHERE bank = $1), 0) AS duplicates`,
	insert:    []string{`UPDATE banks SET duplicate = (doc->>'duplicates')::bigint FROM import_rows WHERE bank = $1 AND type = 'bank'`},
}

// A bankStart comes before the other records of its bank.
type bankStart struct {
	tagged
	Bank       string `json:"bank_id"`
	Duplicates int64  `json:"duplicates"`
}

func (b *bankStart) stage(s *stager) {
	s.require(b.Duplicates >= 0, "its count is negative")
	s.add("bank", columns{"key": "", "duplicates": b.Duplicates})
}

// staged joins the staged rows s of a type, under their new ids, to their columns r as a table has them.
func staged(name, table string) string {
	return `(SELECT line, ` + newID("number") + ` AS id, parent, links, doc FROM import_rows WHERE type = '` + name + `') s,
		jsonb_populate_record(NULL::` + table + `, s.doc) r`
}

// newID is the id of the row that has the given number in the file.
func newID(number string) string {
	return `(SELECT new_id FROM import_ids WHERE old_id = ` + number + `)`
}

// newLinks gives the new ids of what the row s cites, in order, as "linked".
var newLinks = `LATERAL (SELECT ARRAY(SELECT ` + newID("link") + ` FROM unnest(s.links) link) AS linked OFFSET 0) l`
