// Package sandbox is a payment provider that moves no money. It serves the part of
// Stripe's PaymentIntents API that onecab uses, keeps state, and fails on request.
package sandbox

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const maxRequestBytes = 64 << 10

// Options configure a Sandbox. The zero value keeps everything in memory.
type Options struct {
	Now     func() time.Time // time.Now if nil
	Latency time.Duration    // how long every request takes, in real time
	Path    string           // of a journal that carries intents and keys over a restart
	// CallsPerSecond is how many requests each endpoint takes in a second of the
	// sandbox's clock, as Stripe's take 25. Zero is any number.
	CallsPerSecond int
}

// Sandbox is an http.Handler that stands in for Stripe. It takes any API key.
type Sandbox struct {
	options Options
	routes  *http.ServeMux

	mu       sync.Mutex
	advanced time.Duration
	faults   func(Call) Fault
	traffic  map[Op]Traffic
	ledger   ledger
	keys     keys
	journal  *journal // nil without Options.Path
}

// New returns a sandbox that holds what its journal holds.
func New(options Options) (*Sandbox, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &Sandbox{options: options, routes: http.NewServeMux(), traffic: map[Op]Traffic{}, ledger: newLedger(), keys: newKeys()}
	s.route("POST /v1/payment_intents", Authorize, (*ledger).create)
	s.route("POST /v1/payment_intents/{id}/capture", Capture, (*ledger).capture)
	s.route("POST /v1/payment_intents/{id}/cancel", Void, (*ledger).cancel)
	s.route("GET /v1/payment_intents/{id}", Get, (*ledger).retrieve)
	s.route("GET /v1/payment_intents", List, (*ledger).list)
	s.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { unknownURL.write(w) })

	if options.Path != "" {
		var err error
		if s.journal, err = openJournal(options.Path, s.apply); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Close closes the journal, if there is one. Requests that need it fail from then on.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journal.close()
}

// Advance moves the sandbox's time ahead of its clock, so that keys and holds expire.
func (s *Sandbox) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advanced += d
}

// Intents returns a copy of every intent, oldest first.
func (s *Sandbox) Intents() []Intent {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	intents := make([]Intent, len(s.ledger.all))
	for i, intent := range s.ledger.all {
		intents[i] = intent.at(now)
	}
	return intents
}

func (s *Sandbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Request-Id", "req_"+rand.Text())
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	s.routes.ServeHTTP(w, r)
}

func (s *Sandbox) now() time.Time { return s.options.Now().Add(s.advanced) }

type request struct {
	Call
	form url.Values
}

// An endpoint decides a request and changes nothing. It returns the intent to store,
// if any, with its reply.
type endpoint func(l *ledger, r request, now time.Time) (*Intent, reply)

func (s *Sandbox) route(pattern string, op Op, decide endpoint) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			invalid("", "", "The request's parameters cannot be read.").write(w)
			return
		}
		call := Call{Op: op, IntentID: r.PathValue("id"), BookingID: r.Form.Get("metadata[booking_id]")}
		if r.Method == http.MethodPost {
			call.Key = r.Header.Get("Idempotency-Key")
		}
		now, allowed := s.rateLimit(op)
		if w.Header().Set("Date", now.UTC().Format(http.TimeFormat)); !allowed {
			rateLimited.write(w)
			return
		}
		answer, fault := s.serve(request{call, r.Form}, decide)
		if fault.BeforeReply != nil {
			fault.BeforeReply()
		}
		if fault.DropReply {
			panic(http.ErrAbortHandler)
		}
		answer.write(w)
	})
}

// serve carries on if the caller hangs up, as Stripe does: that is how a hold lands
// after its booking was cancelled.
func (s *Sandbox) serve(r request, decide endpoint) (reply, Fault) {
	s.mu.Lock()
	if intent := s.ledger.byID[r.IntentID]; intent != nil {
		r.BookingID = intent.BookingID
	}
	hook := s.faults
	earlier, claimed := s.keys.claim(r, s.now())
	s.mu.Unlock()

	time.Sleep(s.options.Latency)
	var fault Fault
	if hook != nil {
		fault = hook(r.Call)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if claimed {
		defer s.keys.release(r.Key)
	}
	switch {
	case fault.Unavailable:
		return unavailable, fault
	case fault.RateLimited:
		return rateLimited, fault
	case !claimed:
		return earlier, fault
	}
	return s.execute(r, decide, fault), fault
}

// execute acts on a request, and stores the change and its key as one.
func (s *Sandbox) execute(r request, decide endpoint, fault Fault) reply {
	now, answer := s.now(), internalError
	var e entry
	if !fault.FailBefore {
		e.Intent, answer = decide(&s.ledger, r, now)
	}
	if fault.FailAfter {
		answer = internalError
	}
	if r.Key != "" && !answer.malformed {
		e.Key = &usedKey{Key: r.Key, Fingerprint: r.fingerprint(), Used: now, Reply: answer}
	}
	if e == (entry{}) {
		return answer
	}
	if err := s.journal.append(e); err != nil {
		return failure(http.StatusServiceUnavailable, apiError{Type: "api_error", Message: err.Error()})
	}
	s.apply(e)
	return answer
}

func (s *Sandbox) apply(e entry) {
	if e.Intent != nil {
		s.ledger.put(e.Intent)
	}
	if e.Key != nil {
		s.keys.remember(e.Key)
	}
}
