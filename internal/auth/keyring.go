package auth

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/persistence"
)

const (
	// trustFor is how long a reading of a key holds, and so how long a revoked key may live.
	trustFor = 5 * time.Second
	// refreshEvery is how often the keys in use are read again.
	refreshEvery = 2 * time.Second
	// keepFor is how long after its last request a key counts as in use.
	keepFor = 15 * time.Minute
	// maxKept bounds the memory, and the size of a refresh. Further keys are read on each use.
	maxKept = 10_000
	// lookupPause follows each lookup, so a worker makes at most fifty a second.
	lookupPause = 20 * time.Millisecond
)

// A Keyring makes, checks and revokes keys. It is safe for concurrent use.
type Keyring struct {
	store  *persistence.Store
	worker *consumer.Worker

	mu   sync.Mutex
	kept map[string]*keptKey
	next *lookup // the one that has not started yet, if any

	turn sync.Mutex // held by the lookup that is running
}

type keptKey struct {
	persistence.Key
	// read is when the query that last found the key began.
	read, used time.Time
}

// A lookup is one query, for all the keys that requests have come to wait for.
type lookup struct {
	ids   map[string]bool
	done  chan struct{}
	found map[string]persistence.Key
	err   error
}

// NewKeyring returns a keyring on the store's keys, which the worker changes.
func NewKeyring(store *persistence.Store, worker *consumer.Worker) *Keyring {
	return &Keyring{store: store, worker: worker, kept: map[string]*keptKey{}}
}

// KeepFresh reads the keys in use again before their readings lapse, until ctx ends. A
// keyring is just as safe without it, but a request then waits for Postgres now and again.
func (k *Keyring) KeepFresh(ctx context.Context) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			k.refresh(ctx)
		}
	}
}

// refresh needs no account of an error: the readings lapse, and requests then report it.
func (k *Keyring) refresh(ctx context.Context) {
	k.mu.Lock()
	maps.DeleteFunc(k.kept, func(_ string, key *keptKey) bool { return time.Since(key.used) > keepFor })
	ids := slices.Collect(maps.Keys(k.kept))
	k.mu.Unlock()
	if len(ids) > 0 {
		_, _ = k.read(ctx, ids)
	}
}

// read asks Postgres for keys, and brings what is kept of them up to date.
func (k *Keyring) read(ctx context.Context, ids []string) (map[string]persistence.Key, error) {
	ctx, cancel := context.WithTimeout(ctx, trustFor) // A later answer would already be too old.
	defer cancel()
	began := time.Now()
	if err := k.worker.Recovered(ctx); err != nil { // or a revoked key might be back
		return nil, fmt.Errorf("read keys: %w", err)
	}
	keys, err := k.store.FindKeys(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read keys: %w", err)
	}
	found := make(map[string]persistence.Key, len(keys))
	for _, key := range keys {
		found[key.ID] = key
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, id := range ids {
		key, exists := found[id]
		switch kept := k.kept[id]; {
		case !exists:
			delete(k.kept, id)
		case kept != nil:
			kept.read = began
		case len(k.kept) < maxKept:
			k.kept[id] = &keptKey{key, began, began}
		}
	}
	return found, nil
}

func (k *Keyring) drop(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.kept, id)
}

// find returns a key from memory if its reading still holds, and otherwise from the next lookup.
func (k *Keyring) find(ctx context.Context, id string) (persistence.Key, error) {
	k.mu.Lock()
	if kept := k.kept[id]; kept != nil {
		if kept.used = time.Now(); kept.used.Sub(kept.read) < trustFor {
			defer k.mu.Unlock()
			return kept.Key, nil
		}
	}
	if k.next == nil {
		k.next = &lookup{ids: map[string]bool{}, done: make(chan struct{})}
		go k.run(context.WithoutCancel(ctx), k.next) // It serves other requests too.
	}
	l := k.next
	l.ids[id] = true
	k.mu.Unlock()

	select {
	case <-ctx.Done():
		return persistence.Key{}, ctx.Err()
	case <-l.done:
	}
	key, exists := l.found[id]
	if l.err == nil && !exists {
		return key, ErrUnknown
	}
	return key, l.err
}

// run makes a lookup once the one before it is over. Until then, requests may join it.
func (k *Keyring) run(ctx context.Context, l *lookup) {
	k.turn.Lock()
	k.mu.Lock()
	k.next = nil
	k.mu.Unlock()
	l.found, l.err = k.read(ctx, slices.Collect(maps.Keys(l.ids)))
	close(l.done)
	time.AfterFunc(lookupPause, k.turn.Unlock)
}
