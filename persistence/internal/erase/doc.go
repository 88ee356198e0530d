// Package erase removes remembered text, along with everything derived from it.
//
// A model may have copied a chunk's words into a fact, the fact's into an
// observation, and the observation's into its successors and a mental model. So
// erasing follows those links and deletes all that it reaches:
//
//	chunks ─► facts ─► observations, their history and successors ─► answers
//
// Whatever else had gone into the deleted rows gets a task again, so the bank is
// rebuilt from what remains.
package erase
