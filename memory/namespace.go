package memory

import (
	"errors"
	"regexp"
	"strings"
)

// A Namespace spells the subjects and streams of one installation, so that
// several can share a broker. The empty one is the default, and adds no prefix.
type Namespace string

var validNamespace = regexp.MustCompile(`^[A-Za-z0-9_-]{0,64}$`)

// Check reports whether n can be used.
func (n Namespace) Check() error {
	if !validNamespace.MatchString(string(n)) {
		return errors.New("a namespace is at most 64 letters, digits, '_' and '-'")
	}
	if n == "retain" || n == "retaind" {
		return errors.New(`the namespaces "retain" and "retaind" would overlap the subjects of the default one`)
	}
	return nil
}

// Retain is the subject of retain events, up to the bank.
func (n Namespace) Retain() string { return n.prefix(".") + "retain." }

// Work is the subject of requests, up to the kind.
func (n Namespace) Work() string { return n.prefix(".") + "retaind.work." }

// Outcome is the subject of outcomes, up to the type.
func (n Namespace) Outcome() string { return n.prefix(".") + "retaind.outcome." }

// API is the subject of questions that workers reply to, up to the route.
func (n Namespace) API() string { return n.prefix(".") + "retaind.api." }

// Stored is the subject of the changes that Postgres has accepted. Only workers read them.
func (n Namespace) Stored() string { return n.prefix(".") + "retaind.stored." }

// RetainStream holds retain events.
func (n Namespace) RetainStream() string { return n.prefix("_") + "RETAIN" }

// WorkStream holds requests.
func (n Namespace) WorkStream() string { return n.prefix("_") + "RETAIND_WORK" }

// OutcomeStream holds outcomes.
func (n Namespace) OutcomeStream() string { return n.prefix("_") + "RETAIND_OUTCOMES" }

// StoredStream holds the changes that Postgres has lately accepted, in case it loses them.
func (n Namespace) StoredStream() string { return n.prefix("_") + "RETAIND_STORED" }

// Consumer is the durable consumer with the given job: "intake", or a kind of operation.
func (n Namespace) Consumer(job string) string { return n.prefix("_") + "retaind_" + job }

func (n Namespace) prefix(separator string) string {
	if n == "" {
		return ""
	}
	return string(n) + separator
}

var validPrefix = regexp.MustCompile(`^([^.*>\s]+\.)+$`)

// SubjectPrefix reads a subject up to the bank, written as a.b, a.b. or a.b.>, and
// returns it with its last dot. The empty one stays empty.
func SubjectPrefix(subject string) (string, error) {
	if subject == "" {
		return "", nil
	}
	prefix := strings.TrimSuffix(strings.TrimSuffix(subject, ".>"), ".") + "."
	if !validPrefix.MatchString(prefix) {
		return "", errors.New("must be a subject with no wildcard, such as agents.memory")
	}
	return prefix, nil
}
