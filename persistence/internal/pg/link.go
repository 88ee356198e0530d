package pg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var errSilent = errors.New("the connection to Postgres has gone silent")

// A backend is the server process behind a connection. It is zero behind a pooler.
type backend struct {
	pid     uint32
	started time.Time // pids are used again
}

// A link is a socket to Postgres that finds out when it is dead. A timeout could not
// do that, because a statement may rightly take hours. So when a link has waited for a
// while with no byte moving, it asks the server, over a new connection, whether the
// statement is still running. If it is not, or the server can't be reached, the link closes.
type link struct {
	net.Conn
	keeper *keeper
	dial   pgconn.DialFunc // reaches the same server again
	ctx    context.Context // ends when the link is closed
	end    context.CancelCauseFunc

	mu      sync.Mutex
	timer   *time.Timer // nil until the connection is set up
	backend backend
	waiting int    // reads and writes under way
	moves   uint64 // how many have begun or ended
	failed  bool   // the last one did
}

// watch starts the checks, once the link's connection is set up.
func (l *link) watch(config *pgx.ConnConfig, b backend) {
	config.DialFunc, config.ValidateConnect, config.OnPgError = l.dial, nil, nil
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backend = b
	l.timer = time.AfterFunc(l.keeper.check, func() { l.inquire(config) })
}

func (l *link) Read(b []byte) (int, error) { return l.move(l.Conn.Read, b) }

// Write goes in pieces, so that a slow link is seen to move.
func (l *link) Write(b []byte) (written int, _ error) {
	for piece := range slices.Chunk(b, 256<<10) {
		n, err := l.move(l.Conn.Write, piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (l *link) move(do func([]byte) (int, error), b []byte) (int, error) {
	l.note(1, nil)
	n, err := do(b)
	l.note(-1, err)
	if err != nil && errors.Is(context.Cause(l.ctx), errSilent) {
		err = errSilent
	}
	return n, err
}

func (l *link) note(waiting int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting, l.moves, l.failed = l.waiting+waiting, l.moves+1, err != nil
	if l.timer != nil && l.waiting > 0 {
		l.timer.Reset(l.keeper.check)
	}
}

// Close notes a backend that may not have heard of the end.
func (l *link) Close() error {
	l.end(nil)
	l.mu.Lock()
	if l.backend.pid != 0 && (l.failed || l.waiting > 0) {
		l.keeper.abandon(l.backend)
	}
	l.backend = backend{}
	l.mu.Unlock()
	return l.Conn.Close()
}

func (l *link) inquire(config *pgx.ConnConfig) {
	l.mu.Lock()
	waiting, moves, b := l.waiting, l.moves, l.backend
	l.mu.Unlock()
	if waiting == 0 {
		return
	}
	alive := l.mayBeAlive(config, b)
	l.mu.Lock()
	still := l.moves == moves && l.ctx.Err() == nil
	if still && alive {
		l.timer.Reset(l.keeper.check)
	}
	l.mu.Unlock()
	if still && !alive {
		l.end(errSilent)
		l.keeper.renew() // The other connections went the same way.
		_ = l.Close()
	}
}

// mayBeAlive gives the benefit of the doubt to a server that is there and won't say.
func (l *link) mayBeAlive(config *pgx.ConnConfig, b backend) bool {
	conn, err := pgx.ConnectConfig(l.ctx, config)
	if err != nil {
		_, refused := errors.AsType[*pgconn.PgError](err)
		return refused
	}
	ctx, cancel := context.WithTimeout(l.ctx, config.ConnectTimeout)
	defer cancel()
	defer conn.Close(ctx)
	// The answer to a statement that has only just ended may be on its way.
	running, args := `pid = $1 AND backend_start = $2 AND (wait_event_type IS DISTINCT FROM 'Client' OR state_change > clock_timestamp() - $3::interval)`,
		[]any{b.pid, b.started, fmt.Sprint(l.keeper.check.Milliseconds()/2, " ms")}
	if b.pid == 0 { // Behind a pooler, any statement of this user's may be the one.
		running, args = `datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
			AND state IS DISTINCT FROM 'idle' AND wait_event_type IS DISTINCT FROM 'Client'`, nil
	}
	var found bool
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE `+running+`)`, append([]any{pgx.QueryExecModeExec}, args...)...).Scan(&found)
	return found || err != nil
}
