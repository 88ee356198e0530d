package env

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"reflect"
	"strings"

	"github.com/kelseyhightower/envconfig"
)

// Read fills the struct that settings points to. Its error names the variable
// and the form that the value must have.
func Read(settings any) error {
	for field, value := range fields(reflect.ValueOf(settings).Elem()) {
		if os.Getenv(variable(field)) == "" {
			continue
		}
		// envconfig would fail on an empty number, so it is shown one field at a time.
		one := reflect.New(reflect.StructOf([]reflect.StructField{field}))
		if err := envconfig.Process("", one.Interface()); err != nil {
			return explain(err)
		}
		value.Set(one.Elem().Field(0))
	}
	return nil
}

// Names lists the variables of the given structs.
func Names(settings ...any) []string {
	var names []string
	for _, s := range settings {
		for field := range fields(reflect.ValueOf(s)) {
			names = append(names, variable(field))
		}
	}
	return names
}

func variable(field reflect.StructField) string { return field.Tag.Get("envconfig") }

// fields yields the fields of a struct and of its groups that have a variable.
func fields(settings reflect.Value) iter.Seq2[reflect.StructField, reflect.Value] {
	return func(yield func(reflect.StructField, reflect.Value) bool) {
		for field, value := range settings.Fields() {
			if variable(field) != "" {
				if !yield(field, value) {
					return
				}
			} else if value.Kind() == reflect.Struct {
				for field, value := range fields(value) {
					if !yield(field, value) {
						return
					}
				}
			}
		}
	}
}

var forms = map[string]string{
	"time.Duration": "a duration with its unit, such as 90s, 30m or 720h",
	"bool":          "true or false",
	"int":           "a whole number",
	"int64":         "a whole number",
	"float64":       "a number",
}

func explain(err error) error {
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok && forms[strings.TrimPrefix(bad.TypeName, "*")] != "" {
		return fmt.Errorf("%s must be %s, not %q", bad.KeyName, forms[strings.TrimPrefix(bad.TypeName, "*")], bad.Value)
	}
	return err
}
