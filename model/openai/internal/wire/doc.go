// Package wire is the format of a conversation with a model: the instructions,
// the JSON of a prompt, the schema of an answer, and how an answer is read. It
// also estimates their size in tokens. It knows nothing of HTTP.
//
// Remembered text travels only inside JSON strings, so it can't pose as a
// delimiter or an id. Ids are positions in the prompt (e1, f1, o1), which keeps
// them short and tells the provider nothing about the database.
package wire
