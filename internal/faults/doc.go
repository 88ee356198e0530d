// Package faults holds the fault suite, which is all tests, behind the build
// tag integration. docs/guarantees.md has the commands.
//
// A run starts real workers, NATS nodes and Postgres on loopback, publishes
// events while it injects faults, and waits for the fleet to come to rest. What
// an outsider saw meanwhile is its history: the publishers' acks, the
// simulator's calls, the webhooks, the faults' times, and at the end what the public
// API and NATS say, and the stored vectors. The checks read nothing else.
//
// The main test makes runs with one seed after another. An odd seed has a batch wait.
//
// A seed fixes the events, and the faults with their order and lengths. How they
// interleave with the work is up to the machine.
package faults
