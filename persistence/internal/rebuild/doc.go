// Package rebuild derives a bank's facts and observations again from its events.
//
// The new ones grow beside the old, which go on answering recall:
//
//	Start: a task for every chunk ─► ordinary rounds ─► Step: erase the old
//
// The rounds know nothing of it, so budgets, retries and outages work as ever. Only the
// old observations are marked stale, which keeps them out of prompts, so that nothing
// new is built on them. Ids only rise, so one id tells the old facts from the new.
//
// A chunk that was withdrawn by a correction or a deletion is not read again, and keeps
// the facts that it has. So does one whose extraction is given up.
package rebuild
