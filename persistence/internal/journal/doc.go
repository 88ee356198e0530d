// Package journal is the format of the changes that are kept outside Postgres, so that
// package redo can apply them again if Postgres loses them.
//
// An [Entry] is what one transaction accepted from the outside. What a model derived from
// it is not kept, since that can be derived again. An entry is JSON, and a later release
// must be able to read it: add fields, and never rename one.
package journal
