// Package telemetry exports the fleet's state to Prometheus, and traces over OTLP.
//
// There are two sorts of metric. A worker counts its own calls and rounds, in
// package consumer, and those are summed across workers. The gauges of [Fleet] are
// read from Postgres and NATS at each scrape, so every worker reports the same
// values. No metric is labelled with a bank.
package telemetry
