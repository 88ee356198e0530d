// Package browse reads what the API, the dashboard and the metrics show. It
// changes nothing, and no worker bases a decision on it.
//
// Each read is one SQL query whose columns are named as the JSON fields of a type
// in package view. Postgres returns each row as a JSON object, which is decoded into
// that type, so no code depends on the order of columns.
//
// Lists are paged by a cursor that holds the last item's sort key; see paging.go.
package browse
