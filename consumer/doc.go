// Package consumer is the worker. It takes retain events and requests from
// JetStream, and does the work that package persistence holds as pending. To run
// one inside your program, with its API, use package server.
//
//	retain.<bank> ─► intake ─► extract ─► consolidate ─► refresh
//	                              └─► embed ◄─┘     outcomes ─► relay, webhook
//
// intake.go stores events, and intake_lanes.go those that it must not wait for.
// runner.go takes a request from delivery to reply, and
// hands the round itself to the file of its kind, which kinds.go lists.
//
// JetStream carries the work, and Postgres decides about it. So:
//
//   - Postgres commits first and NATS is answered second, so a lost answer costs
//     a redelivery and nothing more. A lost request is sent again by the sweep.
//   - What Postgres accepts is copied to NATS before the ack (journal.go), and is
//     applied again if Postgres loses it (recover.go).
//   - Without Postgres nothing is acked and no model is called.
//   - Every retry is a NakWithDelay, with a delay from package policy. A
//     duplicate is acked, never nakked, and no cap rests on the count of deliveries.
//   - Messages are pulled only for free slots, and for the model only while the
//     fleet is ready, so an outage leaves work in the queue and not parked.
package consumer
