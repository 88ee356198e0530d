package consumer_test

import (
	"context"
	"strings"
	"sync"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
)

// A heldModel keeps its answers until release is closed.
type heldModel struct {
	memory.Model
	entered, release chan struct{}
	once             sync.Once
}

func (r *rig) holdModel() *heldModel {
	held := &heldModel{Model: r.config.Model, entered: make(chan struct{}), release: make(chan struct{})}
	r.config.Model = held
	return held
}

func (m *heldModel) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	answer, err := m.Model.Ask(ctx, p)
	m.once.Do(func() { close(m.entered) })
	select {
	case <-m.release:
		return answer, err
	case <-ctx.Done():
		return memory.Answer{Usage: answer.Usage}, ctx.Err()
	}
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	testenv.Eventually(r.t, "the log says "+text, func() bool { return strings.Contains(r.logs.String(), text) })
}
