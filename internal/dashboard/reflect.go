package dashboard

import (
	"context"
	"errors"
	"strings"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/memory"
)

// reflect is reached by POST, so that no link or automatic reload pays for a model call.
func (d *dashboard) reflect(ctx context.Context, p *page) (_ any, err error) {
	var data struct {
		Question string
		memory.Reflection
		Refusal *consumer.ReflectError
	}
	if data.Question = p.request.PostFormValue("question"); strings.TrimSpace(data.Question) == "" {
		return nil, mistake("Type a question first.")
	}
	data.Reflection, err = d.Worker.Reflect(ctx, p.Bank, memory.Question{Text: data.Question})
	if errors.As(err, &data.Refusal) {
		err = nil
	}
	return &data, err
}
