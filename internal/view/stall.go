package view

// A Stall is what keeps events from being stored although NATS and Postgres answer.
type Stall string

// The stalls.
const (
	ReadOnly    Stall = "read_only"
	IntakeStuck Stall = "intake_stuck"
)

// Title names the stall.
func (s Stall) Title() string {
	if s == ReadOnly {
		return "Postgres is read-only"
	}
	return "Intake is stuck"
}

// Advice says what the stall means, and what to do.
func (s Stall) Advice() string {
	if s == ReadOnly {
		return "Events wait in NATS until DATABASE_URL leads to a primary that takes writes."
	}
	return "Events wait in NATS, and none is being stored. Check the workers' logs, and Postgres's disk and locks."
}
