// Package sim is a simulated OpenAI-compatible provider, for tests and for
// rehearsing outages. It answers retaind's prompts with the builtin model,
// reports usage, and fails on demand in each way that a real provider does.
//
// A call is failed in one of two ways. A [Config]'s Fault hits calls whatever
// they hold, like an outage. A [Poison] hits only the calls that hold its marker,
// like a bad message. [Server.Calls] and [Server.Stats] tell a test what the
// provider saw and would have billed.
//
// The simulator reads prompts and writes answers with its own code, as a real
// provider would. Its tests therefore fail if package openai changes the format
// by accident.
package sim
