// Package env reads settings from environment variables into a struct, whose
// fields name their variables in envconfig tags. A struct field with no tag is a
// group of further settings.
//
// A variable that is unset or empty leaves its field as it was, because Compose
// files and manifests set a variable empty to mean its default.
package env
