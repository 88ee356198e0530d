// Package consumer is the worker: it takes retain events and requests from
// JetStream, and does what package persistence says is owed.
//
//	retain.<bank> ─► intake ─► extract ─► consolidate ─► refresh
//	                              └─► embed ◄─┘     outcomes ─► relay, webhook
//
// JetStream carries work and times it; Postgres decides about it. Hence:
//
//   - Postgres commits first and NATS is answered second, so a lost answer costs
//     a redelivery and nothing more. A lost request is sent again by the sweep.
//   - Without Postgres nothing is acked and no model is called.
//   - Every retry is a NakWithDelay, with a delay from package policy. A
//     duplicate is acked, never nakked, and no cap rests on the count of deliveries.
//   - Messages are pulled only for free slots, and for the model only while the
//     fleet is ready, so an outage leaves work in the queue and not parked.
package consumer
