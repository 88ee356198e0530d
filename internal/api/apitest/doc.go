// Package apitest runs a whole worker behind its API, for the tests of the API,
// the dashboard and the commands.
//
// [Start] gives a test its own database, NATS server and port. The model is the
// built-in one, except that it fails on [Refused] and [Stuck], so a test makes
// given-up or waiting work by retaining those. [Rig.Settle] waits for the result.
package apitest
