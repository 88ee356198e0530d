package consumer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// fetchBytes is [fetch] with a limit on bytes too.
//
// It can't be left to nats.go. The server ends such a pull with a status, and in a cluster
// that status overtakes the messages that are still being replicated. nats.go stops
// listening there, so those would come back only after the ack wait, and out of order.
func (b *broker) fetchBytes(ctx context.Context, consumer jetstream.Consumer, n, size int, each func(<-chan *nats.Msg)) error {
	ctx, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	n = allowedBatch(consumer, n)
	// A channel gets every message as it is. NextMsg would take some publishers' headers for a status.
	conn, info, replies := b.js.Conn(), consumer.CachedInfo(), make(chan *nats.Msg, n+1) // the last place is the status's
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), replies)
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }() // which fails only once the connection is closed
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, n, size, pullWait*9/10)
	if err := conn.PublishRequest(b.apiPrefix()+"CONSUMER.MSG.NEXT."+info.Stream+"."+info.Name, inbox.Subject, request); err != nil {
		return err
	}
	messages := make(chan *nats.Msg, n)
	go func() {
		defer close(messages)
		err = receive(ctx, replies, n, size, messages)
	}()
	each(messages)
	return err
}

// receive passes on the messages of a pull, until it has all that the server has sent.
func receive(ctx context.Context, replies <-chan *nats.Msg, n, size int, messages chan<- *nats.Msg) error {
	for n > 0 && size > 0 {
		var message *nats.Msg
		select {
		case message = <-replies:
		case <-ctx.Done():
			return ctx.Err()
		}
		if message.Reply != "" { // a status has nothing to acknowledge
			n, size = n-1, size-message.Size()
			messages <- message
			continue
		}
		status := message.Header.Get("Status")
		unsent, err := strconv.Atoi(message.Header.Get("Nats-Pending-Messages"))
		switch description := message.Header.Get("Description"); {
		case status == "408": // the pull has expired
			return nil
		case err == nil && (description == "Batch Completed" || description == "Message Size Exceeds MaxBytes"):
			n -= unsent
		default:
			return errors.New("nats: " + status + " " + description)
		}
	}
	return nil
}

func (b *broker) apiPrefix() string {
	switch options := b.js.Options(); {
	case options.Domain != "":
		return "$JS." + options.Domain + ".API."
	case options.APIPrefix != "":
		return strings.TrimSuffix(options.APIPrefix, ".") + "."
	default:
		return jetstream.DefaultAPIPrefix
	}
}
