package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
)

// firstPlaces is how many results, and how many of the events that they cite, count as found.
const firstPlaces = 10

// A question has as its evidence the ids of the events that answer it.
type question struct {
	Bank     string   `json:"bank_id"`
	Text     string   `json:"q"`
	Evidence []string `json:"evidence"`
}

func (b *bench) evidence(ctx context.Context, r *result) error {
	if b.data == "" || b.questions == "" {
		r.Work = "NOT RUN: it needs a file of events in -data, and questions about them in -questions"
		return nil
	}
	all, err := readQuestions(b.questions, b.labels)
	if err != nil {
		return err
	}
	questions := slices.DeleteFunc(slices.Clone(all), func(q question) bool { return len(q.Evidence) == 0 })
	if len(questions) == 0 {
		return fmt.Errorf("no question of %s has evidence; add it there, or give it with -labels", b.questions)
	}
	messages, events, err := readMessages(b.data, false)
	if err != nil {
		return err
	}
	r.Work = fmt.Sprintf("the share of a question's evidence among the first %d events that recall cites, as a mean of %d questions about %d events of %s",
		firstPlaces, len(questions), events, filepath.Base(b.data))
	r.note("Facts are the builtin model's, and there are no embeddings. Questions left out for having no evidence: %d.", len(all)-len(questions))
	return b.withSite(ctx, func(ctx context.Context, s *site) error {
		in, err := s.learn(ctx, messages)
		if err != nil {
			return err
		}
		if err := s.checkEvidence(ctx, questions); err != nil {
			return err
		}
		for _, search := range []struct {
			name  string
			types []string
		}{{"all three types", memory.AllTypes()}, {"events alone", []string{memory.TypeEvent}}, {"observations and facts", nil}} {
			var sum float64
			for _, q := range questions {
				results, err := in.Recall(ctx, q.Bank, memory.Query{Text: q.Text, Types: search.types, Limit: firstPlaces})
				if err != nil {
					return err
				}
				sum += q.shareFound(results)
			}
			r.add(search.name, "", sum/float64(len(questions)))
		}
		return nil
	})
}

// learn has a worker take the messages all the way to observations.
func (s *site) learn(ctx context.Context, messages []message) (*instance, error) {
	in, err := s.startFleet(ctx, builtin.Model{}, s.workers[retaindArm], 1)
	if err != nil {
		return nil, err
	}
	if err := in.publish(ctx, slices.Values(messages)); err != nil {
		return nil, err
	}
	if err := in.awaitStored(ctx); err != nil {
		return nil, err
	}
	return in, await(ctx, "the last fact", 50*time.Millisecond, func() (bool, error) { return s.isEmpty(ctx, "tasks WHERE gave_up_at IS NULL") })
}

// checkEvidence refuses an id that no event has, which would pass for a miss.
func (s *site) checkEvidence(ctx context.Context, questions []question) error {
	for _, q := range questions {
		unknown, err := one[[]string](ctx, s.db, `SELECT ARRAY(SELECT unnest($2::text[]) EXCEPT SELECT key FROM events WHERE bank = $1)`, q.Bank, q.Evidence)
		if err != nil {
			return err
		}
		if len(unknown) > 0 {
			return fmt.Errorf("the bank %q has no events %q, which are the evidence for %q", q.Bank, unknown, q.Text)
		}
	}
	return nil
}

// shareFound counts only the first events that are cited, so that a result gains nothing by citing many.
func (q question) shareFound(results []memory.Recalled) float64 {
	var cited []string
	for _, r := range results {
		for _, source := range r.Sources {
			if len(cited) < firstPlaces && !slices.Contains(cited, source.EventID) {
				cited = append(cited, source.EventID)
			}
		}
	}
	found := 0
	for _, id := range q.Evidence {
		if slices.Contains(cited, id) {
			found++
		}
	}
	return float64(found) / float64(len(q.Evidence))
}

// readQuestions reads questions, and takes their evidence from the same lines of a file of labels, if one is named.
func readQuestions(path, labelsPath string) ([]question, error) {
	questions, err := readQuestionLines(path)
	if err != nil || labelsPath == "" {
		return questions, err
	}
	labels, err := readQuestionLines(labelsPath)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(questions, labels, func(q, l question) bool { return q.Bank == l.Bank }) {
		return nil, fmt.Errorf("%s must have a line for each question of %s, with the same bank_id", labelsPath, path)
	}
	for i := range questions {
		questions[i].Evidence = labels[i].Evidence
	}
	return questions, nil
}

func readQuestionLines(path string) (questions []question, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var q question
		if err := decoder.Decode(&q); errors.Is(err, io.EOF) {
			return questions, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s, question %d: %w", path, len(questions)+1, err)
		}
		questions = append(questions, q)
	}
}
