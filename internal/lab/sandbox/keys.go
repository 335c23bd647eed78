package sandbox

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"
)

// KeyLifetime is how long an idempotency key is remembered.
const KeyLifetime = 24 * time.Hour

var (
	keyInUse = failure(http.StatusConflict, apiError{
		Type: "idempotency_error", Code: "idempotency_key_in_use", Message: "Another request with this key is in progress.",
	})
	keyMismatch = failure(http.StatusBadRequest, apiError{
		Type: "idempotency_error", Message: "This key was first used with other parameters or another endpoint.",
	})
)

type usedKey struct {
	Key, Fingerprint string
	Used             time.Time
	Reply            reply
}

func (u *usedKey) expired(now time.Time) bool { return now.Sub(u.Used) >= KeyLifetime }

func (r request) fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %s", r.Op, r.IntentID, r.form.Encode())))
}

// keys is the idempotency layer.
type keys struct {
	inFlight map[string]bool
	used     map[string]*usedKey
	byAge    []*usedKey
}

func newKeys() keys { return keys{inFlight: map[string]bool{}, used: map[string]*usedKey{}} }

// claim reserves the request's key until release, or returns the reply that is due
// in place of acting.
func (k *keys) claim(r request, now time.Time) (due reply, claimed bool) {
	k.forgetExpired(now)
	used := k.used[r.Key]
	switch {
	case r.Key == "":
		return reply{}, true
	case len(r.Key) > 255:
		return invalid("", "", "An idempotency key has 255 characters at most."), false
	case k.inFlight[r.Key]:
		return keyInUse, false
	case used == nil:
		k.inFlight[r.Key] = true
		return reply{}, true
	case used.Fingerprint != r.fingerprint():
		return keyMismatch, false
	}
	due = used.Reply
	due.replayed = true
	return due, false
}

func (k *keys) release(key string) { delete(k.inFlight, key) }

func (k *keys) remember(u *usedKey) {
	k.used[u.Key] = u
	k.byAge = append(k.byAge, u)
}

func (k *keys) forgetExpired(now time.Time) {
	for len(k.byAge) > 0 && k.byAge[0].expired(now) {
		// A journal may hold a later use of the same key.
		if oldest := k.byAge[0]; k.used[oldest.Key] == oldest {
			delete(k.used, oldest.Key)
		}
		k.byAge[0], k.byAge = nil, k.byAge[1:]
	}
}
