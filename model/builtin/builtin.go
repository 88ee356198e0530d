package builtin

import (
	"context"
	"fmt"

	"github.com/retaind/retaind/memory"
)

// Name selects this model in RETAIND_LLM_MODEL.
const Name = "builtin"

// Model is the rule-based [memory.Model]. Its zero value is ready for use.
type Model struct{}

// Size reports that every prompt fits and is free.
func (Model) Size(memory.Prompt) (most memory.Usage, fits bool) { return memory.Usage{}, true }

// Ask gives the same answer to the same prompt every time.
func (Model) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	if err := ctx.Err(); err != nil {
		return memory.Answer{}, err
	}
	switch p.Task {
	case memory.Extract, memory.Probe:
		return memory.Answer{Facts: extract(p.Background, p.Chunks)}, nil
	case memory.Consolidate:
		return memory.Answer{Changes: consolidate(p.Facts, p.Observations)}, nil
	case memory.Refresh:
		return refresh(p), nil
	default:
		return memory.Answer{}, fmt.Errorf("unknown purpose %q", p.Task)
	}
}

// Identity is the same for every worker; see [memory.IdentityOf].
func (Model) Identity() memory.Identity { return memory.Identity{ID: Name, Name: Name, Model: Name} }
