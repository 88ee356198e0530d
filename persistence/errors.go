package persistence

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/round"
	"github.com/retaind/retaind/persistence/internal/schema"
)

// ErrNotFound reports that a bank has no such event, fact, observation or mental model.
var ErrNotFound = erase.ErrNotFound

// ErrLocked reports that another transaction held a bank for longer than the caller would wait.
var ErrLocked = queue.ErrLocked

// ErrFenced reports that another round has taken over the operation.
var ErrFenced = round.ErrFenced

// ErrReadOnly reports that Postgres takes no writes, as a standby or a demoted primary does.
var ErrReadOnly = errors.New("the database is read-only")

// IsDataError reports whether Postgres refused the data itself, so that sending
// it again can't help: a bad value, a violated constraint, or a size limit.
func IsDataError(err error) bool {
	return inClass(err, "22", "23", "54")
}

// IsRefusal reports whether Postgres is there and said no, as it does to a
// wrong password or a missing right, which waiting won't change.
func IsRefusal(err error) bool {
	return errors.Is(err, schema.ErrUnusable) || inClass(err, "0A", "28", "3D", "3F", "42")
}

// Describe names what Postgres refused without its message, which may quote the data.
func Describe(err error) string {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err.Error()
	}
	return strings.TrimSpace(fmt.Sprintf("Postgres refused the data with SQLSTATE %s %s", refusal.Code, refusal.ConstraintName))
}

func inClass(err error, classes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(refusal.Code, class) })
}
