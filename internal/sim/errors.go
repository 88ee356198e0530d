package sim

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

type object = map[string]any

// providerError returns the response of a fault that is an HTTP error, and
// else 200 and no body.
func providerError(f Fault) (status int, body any) {
	switch f {
	case Unavailable:
		return http.StatusServiceUnavailable, errorBody("service_unavailable", "The simulated provider is down.")
	case ServerError:
		return http.StatusInternalServerError, errorBody("server_error", "The simulated provider broke on this request.")
	case Throttled:
		return http.StatusTooManyRequests, errorBody("rate_limit_exceeded", "The simulated rate limit was reached.")
	case BadKey:
		return http.StatusUnauthorized, errorBody("invalid_api_key", "The simulated provider does not know this key.")
	case NoCredit:
		return http.StatusTooManyRequests, errorBody("insufficient_quota", "The simulated account has no credit left.")
	case BadRequest:
		return http.StatusBadRequest, errorBody("simulated", "The simulated provider dislikes this request.")
	case TooLarge:
		return http.StatusBadRequest, errorBody("context_length_exceeded", "The prompt is over the simulated context.")
	default:
		return http.StatusOK, nil
	}
}

func errorBody(code, message string) object {
	return object{"error": object{"code": code, "type": code, "message": message}}
}

func setRetryAfter(h http.Header, d time.Duration) {
	h.Set("Retry-After-Ms", strconv.FormatInt(d.Milliseconds(), 10))
	h.Set("Retry-After", strconv.Itoa(int(math.Ceil(d.Seconds()))))
}
