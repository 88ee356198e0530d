// Package erase removes remembered text, along with everything derived from it.
//
// A model may have copied a chunk's words into a fact, the fact's into an
// observation, and the observation's into its successors and a mental model. So
// erasing follows those links and deletes all that it reaches (erasure.go):
//
//	chunks ─► facts ─► observations, their history and successors ─► answers
//
// Whatever else had gone into the deleted rows gets a task again, so the bank is
// rebuilt from what remains. A fact may also hold words of an earlier turn that it
// does not cite, and is then found by those words (borrowed.go).
//
// The other files differ only in where they start:
//
//	forget.go    a bank or a document
//	events.go    one event
//	keep_for.go  the events that are too old
//	memories.go  a fact or an observation
//	replaced.go  what a rebuild has derived again
//	again.go     an item whose erasure Postgres has lost
//
// A fact that is deleted or corrected would come back from the chunks that it cites.
// So those are withdrawn: they stay, with empty text. Nothing searches, shows or
// extracts such a chunk, and so the facts that still cite it are never derived again.
//
// What must not return when a history is resent leaves a [Deletion], for intake.
package erase
