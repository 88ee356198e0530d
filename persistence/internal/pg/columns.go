package pg

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// JSON is the text of a value of type json. Nil is null.
type JSON []byte

// JSONB is [JSON] for the type jsonb.
type JSONB []byte

// A column is an exported field of a struct, or of one that it embeds. Its name
// is the field's in snake case. The zero time stands for null.
type column struct {
	name  string
	field reflect.StructField
}

var (
	columnsByType sync.Map
	wordStart     = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	timeType      = reflect.TypeFor[time.Time]()
)

func columnsOf[T any]() []column {
	row := reflect.TypeFor[T]()
	if known, ok := columnsByType.Load(row); ok {
		return known.([]column)
	}
	var columns []column
	for _, field := range reflect.VisibleFields(row) {
		if field.IsExported() && !field.Anonymous {
			columns = append(columns, column{strings.ToLower(wordStart.ReplaceAllString(field.Name, "${1}${3}_${2}${4}")), field})
		}
	}
	columnsByType.Store(row, columns)
	return columns
}

// Scan calls read with each row as a struct, whose fields are found by the names
// of the columns. A column with no field is an error; a field with no column stays zero.
func Scan[T any](rows pgx.Rows, read func(T)) error {
	defer rows.Close()
	if !rows.Next() {
		return rows.Err() // a query that failed has no columns to look at
	}
	var row, zero T
	columns, targets := columnsOf[T](), make([]any, len(rows.FieldDescriptions()))
	for i, description := range rows.FieldDescriptions() {
		j := slices.IndexFunc(columns, func(c column) bool { return c.name == description.Name })
		if j < 0 {
			return fmt.Errorf("%T has no field for the column %s", row, description.Name)
		}
		targets[i] = reflect.ValueOf(&row).Elem().FieldByIndex(columns[j].field.Index).Addr().Interface()
		if at, ok := targets[i].(*time.Time); ok {
			targets[i] = (*zeroIfNull)(at)
		}
	}
	for more := true; more; more = rows.Next() {
		row = zero // so that no slice is shared with the row before
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		read(row)
	}
	return rows.Err()
}

// Rows returns a statement and its arguments. In it, {rows} is a table u with a
// row for each struct and a column for each field, and u.ordinality counts the
// rows from 1. The statement's own arguments are $1 and on.
func Rows[T any](rows []T, sql string, args ...any) (string, []any) {
	var arrays, names []string
	table := reflect.ValueOf(rows)
	for _, c := range columnsOf[T]() {
		args = append(args, c.values(table))
		arrays, names = append(arrays, fmt.Sprintf("$%d::%s[]", len(args), c.sqlType())), append(names, c.name)
	}
	unnest := "unnest(" + strings.Join(arrays, ", ") + ") WITH ORDINALITY u (" + strings.Join(names, ", ") + ", ordinality)"
	return strings.ReplaceAll(sql, "{rows}", unnest), args
}

// values returns the column as a slice of a type that pgx encodes directly.
func (c column) values(table reflect.Value) any {
	switch t := c.field.Type; {
	case t == timeType:
		return gather(table, c, func(v reflect.Value) pgtype.Timestamptz { return NullIfZero(*v.Addr().Interface().(*time.Time)) })
	case t.Kind() == reflect.String:
		return gather(table, c, reflect.Value.String)
	case t.Kind() == reflect.Bool:
		return gather(table, c, reflect.Value.Bool)
	case t.Kind() == reflect.Float64:
		return gather(table, c, reflect.Value.Float)
	case t.Kind() == reflect.Slice:
		return gather(table, c, reflect.Value.Bytes)
	default:
		return gather(table, c, reflect.Value.Int)
	}
}

func gather[V any](table reflect.Value, c column, value func(reflect.Value) V) []V {
	values := make([]V, table.Len())
	for i := range values {
		values[i] = value(table.Index(i).FieldByIndex(c.field.Index))
	}
	return values
}

var sqlTypes = map[reflect.Kind]string{
	reflect.String: "text", reflect.Bool: "boolean", reflect.Int: "bigint", reflect.Int64: "bigint",
	reflect.Float64: "float8", reflect.Slice: "bytea", reflect.Struct: "timestamptz",
}

func (c column) sqlType() string {
	switch c.field.Type {
	case reflect.TypeFor[JSON]():
		return "json"
	case reflect.TypeFor[JSONB]():
		return "jsonb"
	default:
		return sqlTypes[c.field.Type.Kind()]
	}
}

type zeroIfNull time.Time

func (z *zeroIfNull) ScanTimestamptz(v pgtype.Timestamptz) error {
	*z = zeroIfNull(v.Time)
	return nil
}

// NullIfZero is t as an argument, where the zero time is null.
func NullIfZero(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()}
}
