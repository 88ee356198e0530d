package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// Streams says where a worker's streams are, and how they are kept.
type Streams struct {
	// Namespace prefixes subjects, streams and consumers.
	Namespace string
	// Replicas is the least that each stream has. Default 1.
	Replicas int
	// MaxBytes limits the retain stream, which refuses publishers when it is full.
	MaxBytes int64
	// OutcomeMaxBytes limits the outcome stream. While that is full, outcomes wait in
	// Postgres. The default is MaxBytes, or else the limit that the stream has, or else
	// 256 MiB, or less on a server that can't reserve that.
	OutcomeMaxBytes int64
	// Source names a stream of someone else's to read retain events from. It is
	// never created or changed.
	Source string
	// Prefix is the subject of retain events up to the bank, such as "agents.memory".
	// Default "retain.", within the namespace.
	Prefix string
	// Map says where retain messages keep their fields. If it names the bank, whoever may
	// publish to the stream can write to any bank.
	Map memory.FieldMap
	// AcceptLoss allows a source whose limits may delete unread events.
	AcceptLoss bool
	// Existing makes the worker check its streams and consumers, and create or change none.
	Existing bool
}

// ownerKey is the metadata by which the work stream and the journal name their database.
const ownerKey = "retaind.database"

const notCreating = "and RETAIND_CREATE_STREAMS is off; run `retaind migrate --streams` with the same settings"

// deletionGrace is how long a stream that has gone is left missing. The server
// calls a stream missing before it removes its files, and would remove those of
// one made in between, which then looks sound and answers no publisher.
const deletionGrace = time.Second

// A broker is the worker's side of JetStream.
type broker struct {
	Streams
	js       jetstream.JetStream
	names    memory.Namespace
	database string
	lease    time.Duration
	// keep is how long this worker is told to keep outcomes, or nil, and fleetKeeps is for a
	// stream that it has to make without being told.
	keep       *time.Duration
	fleetKeeps time.Duration
	// chosen has the streams whose byte limit the operator has set, which is never lowered to fit.
	chosen map[string]bool
	share  atomic.Int64 // a stream's share of the account, once one has been refused
	log    zerolog.Logger
	seen   sync.Map // the names of the streams that have existed
}

func newBroker(c Config) *broker {
	b := &broker{Streams: c.Streams, js: c.JetStream, log: c.Log, names: memory.Namespace(c.Streams.Namespace), lease: c.Rules.Policy.Lease, keep: c.Environment.KeepOutcomes}
	b.Replicas, b.Prefix = max(b.Replicas, 1), cmp.Or(b.Prefix, b.names.Retain())
	b.chosen = map[string]bool{
		b.names.RetainStream(): b.MaxBytes > 0, b.names.OutcomeStream(): b.OutcomeMaxBytes > 0, b.names.StoredStream(): c.StoredMaxBytes > 0,
	}
	return b
}

// heartbeat is how often a round renews its lease and its message. A message
// comes back after half a lease of silence, so a dead worker's is delivered
// again soon after its lease has run out.
func (b *broker) heartbeat() time.Duration { return b.lease / 6 }
func (b *broker) ackWait() time.Duration   { return b.lease / 2 }

func (b *broker) retainStream() string { return cmp.Or(b.Source, b.names.RetainStream()) }

func (b *broker) checkServer() error {
	conn := b.js.Conn()
	if conn.IsClosed() {
		return refuse("the connection is closed for good: %w", cmp.Or(conn.LastError(), errors.New("closed")))
	}
	if !conn.IsConnected() {
		return errors.New("not connected")
	}
	version := make([]int, 3)
	if _, err := fmt.Sscanf(conn.ConnectedServerVersion(), "%d.%d.%d", &version[0], &version[1], &version[2]); err != nil {
		return fmt.Errorf("read the server's version: %w", err)
	}
	if slices.Compare(version, []int{2, 10, 23}) < 0 {
		return refuse("the server is version %s, and retaind needs 2.10.23 or later", conn.ConnectedServerVersion())
	}
	return nil
}

// stream returns the configuration of a stream, which it creates if it is
// missing and may be.
func (b *broker) stream(ctx context.Context, want jetstream.StreamConfig, ours bool) (jetstream.StreamConfig, error) {
	want.Storage, want.Replicas = jetstream.FileStorage, b.Replicas
	stream, err := b.js.Stream(ctx, want.Name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound) && !ours:
		return want, refuse("RETAIND_SOURCE_STREAM: there is no stream %s", want.Name)
	case errors.Is(err, jetstream.ErrStreamNotFound) && b.Existing:
		return want, refuse("there is no stream %s, %s", want.Name, notCreating)
	case errors.Is(err, jetstream.ErrStreamNotFound):
		if _, deleted := b.seen.Load(want.Name); deleted && !sleep(ctx, deletionGrace, nil) {
			return want, ctx.Err()
		}
		stream, err = b.withinAccount(ctx, want, 0, b.js.CreateStream)
	}
	if err != nil {
		return want, streamError("stream "+want.Name, err)
	}
	b.seen.Store(want.Name, true)
	have, subject := stream.CachedInfo().Config, want.Subjects[0]
	switch {
	case ours && !slices.Contains(have.Subjects, subject):
		return want, refuse("stream %s lacks the subject %s; add it, or set RETAIND_NAMESPACE if the stream is someone else's", have.Name, subject)
	case have.Mirror == nil && len(have.Sources) == 0 && !slices.ContainsFunc(have.Subjects, func(s string) bool { return overlap(s, subject) }):
		return want, refuse("stream %s has no subject under %s; check RETAIND_SOURCE_PREFIX", have.Name, b.Prefix)
	}
	return have, nil
}

// update raises a stream of ours to the settings. It lowers no replicas, and
// leaves alone what the settings don't speak of.
func (b *broker) update(ctx context.Context, have, want jetstream.StreamConfig) error {
	next := have
	next.Replicas, next.MaxBytes, next.MaxAge = max(have.Replicas, b.Replicas), cmp.Or(want.MaxBytes, have.MaxBytes), want.MaxAge
	if wasFitted(have, want.MaxBytes) && !b.chosen[want.Name] {
		next.MaxBytes = have.MaxBytes
	}
	next.Metadata = map[string]string{}
	maps.Copy(next.Metadata, have.Metadata)
	maps.Copy(next.Metadata, want.Metadata)
	if b.Existing || next.Replicas == have.Replicas && next.MaxBytes == have.MaxBytes && next.MaxAge == have.MaxAge && maps.Equal(next.Metadata, have.Metadata) {
		return nil
	}
	if next.MaxAge > 0 {
		next.Duplicates = min(next.Duplicates, next.MaxAge)
	}
	if _, err := b.withinAccount(ctx, next, have.MaxBytes, b.js.UpdateStream); err != nil {
		return streamError("update stream "+have.Name, err)
	}
	return nil
}

// streamError tells a configuration that the server won't have from a server
// that is not ready.
func streamError(what string, err error) error {
	const (
		replicasUnsupported = 10074
		invalidConfig       = 10052
		noPeers             = 10005
		nameInUse           = 10058
	)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%s: JetStream does not answer; check that it is enabled, and NATS_JS_DOMAIN: %w", what, err)
	case errors.Is(err, jetstream.ErrNotPullConsumer):
		return refuse("%s is a push consumer; delete it", what)
	}
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch code := api.ErrorCode; {
		case code == replicasUnsupported:
			return refuse("%s: RETAIND_STREAM_REPLICAS needs a cluster: %w", what, err)
		case code == storageExceeded, code == streamTooLarge:
			return refuse("%s: the account has no room for it; free some, or lower RETAIND_STREAM_MAX_BYTES, "+
				"RETAIND_OUTCOMES_MAX_BYTES or RETAIND_STORED_MAX_BYTES: %w", what, err)
		case code == invalidConfig, api.Code == 400 && code != noPeers && code != nameInUse:
			return refuse("%s: %w", what, err)
		}
	}
	return fmt.Errorf("%s: %w", what, err)
}

// loses says how a stream could delete a message that was never stored, if it can.
func loses(c jetstream.StreamConfig) string {
	switch {
	case c.Storage != jetstream.FileStorage:
		return "is kept in memory; use file storage"
	case c.MaxAge > 0:
		return "has a maximum age; remove it"
	case c.Retention == jetstream.InterestPolicy:
		return "drops messages while it has no consumer; use work-queue or limits retention"
	case c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0):
		return "drops its oldest messages when it is full; set discard to new"
	case c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject:
		return "limits the messages of each subject; remove that limit"
	default:
		return ""
	}
}

func (b *broker) intakeConsumer(ctx context.Context) (jetstream.Consumer, error) {
	want := jetstream.StreamConfig{
		Name: b.retainStream(), Subjects: []string{b.Prefix + ">"},
		Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew, MaxBytes: b.MaxBytes,
		// The broker's check for duplicates spans all banks and knows nothing of
		// forgetting, so it could drop events. This is as short as it can be.
		Duplicates: 100 * time.Millisecond,
	}
	have, err := b.stream(ctx, want, b.Source == "")
	if err != nil {
		return nil, err
	}
	switch how := loses(have); {
	case how != "" && b.Source == "":
		return nil, refuse("stream %s could lose events: it %s", have.Name, how)
	case how != "" && !b.AcceptLoss:
		return nil, refuse("stream %s could lose events: it %s, or set RETAIND_SOURCE_ACCEPT_LOSS", have.Name, how)
	case b.Source == "":
		if err := b.update(ctx, have, want); err != nil {
			return nil, err
		}
	}
	return b.consumer(ctx, have.Name, "intake", b.Prefix+">", b.lease)
}

func (b *broker) workConsumer(ctx context.Context, kind policy.Kind) (jetstream.Consumer, error) {
	want := jetstream.StreamConfig{
		Name: b.names.WorkStream(), Subjects: []string{b.names.Work() + ">"},
		Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew,
		Metadata: map[string]string{ownerKey: b.database},
	}
	have, err := b.stream(ctx, want, true)
	if err != nil {
		return nil, err
	}
	switch owner, how := have.Metadata[ownerKey], loses(have); {
	case owner == "" && b.Existing:
		return nil, refuse("stream %s lacks the metadata %s=%s, which names its database, %s", have.Name, ownerKey, b.database, notCreating)
	case owner != "" && owner != b.database:
		return nil, refuse("stream %s belongs to another database, and two would each get a part of the events; check DATABASE_URL, "+
			"or set RETAIND_NAMESPACE, or delete the stream if that database is gone", have.Name)
	case how != "":
		return nil, refuse("stream %s could lose requests: it %s", have.Name, how)
	case have.Retention != jetstream.WorkQueuePolicy || have.MaxMsgsPerSubject > 0:
		return nil, refuse("stream %s needs work-queue retention, and no limit on the messages of a subject", have.Name)
	}
	if err := b.update(ctx, have, want); err != nil {
		return nil, err
	}
	return b.consumer(ctx, have.Name, string(kind), b.names.Work()+string(kind)+".>", b.ackWait())
}

// consumer returns a durable consumer, which it creates or corrects if it may.
func (b *broker) consumer(ctx context.Context, stream, job, filter string, ackWait time.Duration) (jetstream.Consumer, error) {
	// A parked message counts as pending, so any limit on those would in the end
	// block fresh ones. BackOff would distort every delay.
	want := jetstream.ConsumerConfig{
		Durable: b.names.Consumer(job), FilterSubject: filter, AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: ackWait, MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 4096,
	}
	consumer, err := b.js.Consumer(ctx, stream, want.Durable)
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, streamError("consumer "+want.Durable, err)
	}
	if err == nil {
		have := consumer.CachedInfo().Config
		if have.AckPolicy != want.AckPolicy {
			return nil, refuse("consumer %s of stream %s could lose events: it lacks explicit acks; delete it", want.Durable, stream)
		}
		// A server may set its own MaxRequestBatch, which pulls keep to, and which survives a correction.
		if have.FilterSubject == filter && have.AckWait == ackWait && have.MaxDeliver == -1 &&
			have.MaxAckPending == -1 && len(have.BackOff) == 0 && have.InactiveThreshold == 0 && !have.HeadersOnly &&
			(have.MaxRequestBatch == 0 || b.Existing) && have.MaxRequestMaxBytes == 0 && have.MaxRequestExpires == 0 {
			return consumer, nil
		}
		// The server lets none of these change.
		want.ReplayPolicy, want.MemoryStorage = have.ReplayPolicy, have.MemoryStorage
		want.MaxWaiting, want.DeliverPolicy, want.OptStartSeq, want.OptStartTime = have.MaxWaiting, have.DeliverPolicy, have.OptStartSeq, have.OptStartTime
	}
	if b.Existing {
		return nil, refuse("stream %s needs a pull consumer %s with the filter %s, explicit acks, an ack wait of %s, no backoff and no limits, %s",
			stream, want.Durable, filter, ackWait, notCreating)
	}
	if consumer, err = b.js.CreateOrUpdateConsumer(ctx, stream, want); err != nil {
		return nil, streamError("consumer "+want.Durable, err)
	}
	return consumer, nil
}

// overlap reports whether some subject matches both patterns.
func overlap(a, b string) bool {
	as, bs := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(as), len(bs)) {
		if as[i] == ">" || bs[i] == ">" {
			return true
		}
		if as[i] != bs[i] && as[i] != "*" && bs[i] != "*" {
			return false
		}
	}
	return len(as) == len(bs)
}
