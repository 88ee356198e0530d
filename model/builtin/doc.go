// Package builtin is a [memory.Model] made of rules. It needs no network, costs
// nothing and always gives the same answer, which suits a first try and tests.
//
// It understands very little, and only a few English and Chinese phrases:
//
//   - To extract, it keeps each sentence that states something, as it was said and
//     with its speaker. It drops greetings and questions, and writes the date after
//     words such as "yesterday". A short reply is kept with the question that it answers.
//   - To consolidate, it notices when someone's home, employer, name, email address,
//     phone number or favourite colour has changed. It sees no other contradiction.
//   - To refresh a mental model, it lists the observations that share the most words
//     with the question.
package builtin
