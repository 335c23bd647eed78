package sandbox

// Op is what a request asks for.
type Op string

// The operations.
const (
	Authorize Op = "authorize" // a hold, or a charge with no hold
	Capture   Op = "capture"
	Void      Op = "void"
	Get       Op = "get"
	List      Op = "list"
)

// Call describes a request to a fault hook. What a request lacks is empty.
type Call struct {
	Op                       Op
	BookingID, IntentID, Key string
}

// Fault is what goes wrong with one request. The zero value is nothing. A key's
// stored answer is replayed whatever FailBefore and FailAfter say.
type Fault struct {
	Unavailable bool   // answer 503, without acting or storing the key
	RateLimited bool   // answer 429, likewise
	FailBefore  bool   // do not act, answer 500, and store that under the key
	FailAfter   bool   // act, answer 500, and store that under the key
	BeforeReply func() // runs after acting, and may block to stall the reply
	DropReply   bool   // act, then break the connection
}

// SetFaults has every request from now on ask hook what should go wrong; nil ends
// that. The hook runs concurrently and may block to stall a request before it acts.
// The request's key is in use meanwhile.
func (s *Sandbox) SetFaults(hook func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = hook
}
