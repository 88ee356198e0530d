package consumer

import (
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
)

// isRefusedPublish reports whether a connection's last error can explain a request that got
// no answer. A refused subscription can't: a worker may lack the optional one to retaind.api.
func isRefusedPublish(err error) bool {
	return errors.Is(err, nats.ErrPermissionViolation) && !strings.Contains(err.Error(), "for Subscription")
}
