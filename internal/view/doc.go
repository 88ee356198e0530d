// Package view holds what retaind shows to the outside.
//
// Its types are the JSON of the HTTP API. Package browse fills them, and the
// dashboard and the commands read them. Their field names are a public contract,
// which internal/api/openapi.yaml states.
//
// Its functions write counts, times and advice, so that the dashboard and the
// commands use the same words, and escape the characters that would mislead a reader.
package view
