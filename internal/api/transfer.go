package api

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/persistence"
)

// An export or an import takes as long as its bank is large. So it has a generous
// limit, and is otherwise ended only by a caller who stalls.
const (
	transferTimeout = 6 * time.Hour
	stallTimeout    = time.Minute
)

func (r route) transfers() bool {
	return strings.HasSuffix(r.pattern, "/export") || strings.HasSuffix(r.pattern, "/import")
}

// A download is an answer that is written as it is read from the database.
type download func(io.Writer) error

func (s *server) export(r *request) (any, error) {
	return download(func(w io.Writer) error {
		if r.bank == "" {
			return s.Worker.ExportTenant(r.Context(), r.tenant, w)
		}
		return s.Worker.Export(r.Context(), r.bank, w)
	}), nil
}

func (s *server) send(w http.ResponseWriter, r *http.Request, route route, write download) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	out := &steadyWriter{ResponseWriter: w}
	if err := write(out); err != nil {
		if refusal := s.explain(r.Context(), route, err); !out.started {
			refusal.write(w)
			return
		}
		panic(http.ErrAbortHandler) // The status has been sent, so only a broken connection can tell of the failure.
	}
}

// A steadyWriter gives each write its own deadline, in place of one for the whole answer.
// Like [steadyBody], it does without if the server has no deadlines.
type steadyWriter struct {
	http.ResponseWriter
	started bool
}

func (w *steadyWriter) Write(p []byte) (int, error) {
	w.started = true
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
	return w.ResponseWriter.Write(p)
}

// A steadyBody gives each read its own deadline.
type steadyBody struct {
	io.ReadCloser
	control *http.ResponseController
}

func (b steadyBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(stallTimeout))
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{}) // One that passed now would cancel the request.
	}
	return n, err
}

// allowTransfer lifts the server's deadlines from a request that has been admitted.
func allowTransfer(w http.ResponseWriter, r *request) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(transferTimeout))
	r.Body = steadyBody{r.Body, control}
}

func (s *server) importBank(r *request) (any, error) {
	// Only the fleet's token may set limits, so that no key raises its own by editing a file.
	imported, err := s.Worker.Import(r.Context(), r.bank, r.Body, consumer.ImportOptions{Limits: r.caller.KeyID == ""})
	switch {
	case errors.Is(err, persistence.ErrBadFile):
		_, _ = io.Copy(io.Discard, r.Body) // Many clients read no answer until they have sent it all.
		return nil, refuse(http.StatusBadRequest, "invalid_file", "%v", err)
	case errors.Is(err, persistence.ErrNotEmpty):
		return nil, refuse(http.StatusConflict, "not_empty", "%v", err)
	case persistence.IsDataError(err):
		return nil, refuse(http.StatusBadRequest, "invalid_file", "nothing was imported: %s", persistence.Describe(err))
	}
	return imported, err
}
