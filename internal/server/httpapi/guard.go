package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/server/inbound"
	"github.com/onecab/onecab/internal/wire/apierror"
)

const healthPath = "/healthz"

// Guard is what a request must pass before it is routed.
type Guard struct {
	Authenticate inbound.Authenticate
	// Transit is the budget for large bodies and answers while they are being transferred.
	Transit *share.Budget
	// KeepAlive is the time between the spaces that keep an idle stream open.
	KeepAlive time.Duration
}

// check checks a request's token and only then reads its body, which may count against Transit
// until release is called, even after an error.
func (g Guard) check(a *answer) (release func(), err error) {
	r := a.request
	id, err := g.Authenticate(metadata.NewIncomingContext(r.Context(), metadata.MD{"authorization": r.Header["Authorization"]}))
	inbound.ConnAt(r.Context().Value(http.LocalAddrContextKey)).NoteToken(err)
	if err = cmp.Or(err, checkRequest(r)); err != nil {
		return func() {}, err
	}
	a.caller = id.Token
	return g.readBody(a.ResponseWriter, r, a.caller)
}

// readBody replaces the request's body with a copy in memory. Its deadline is the
// server's ReadTimeout. A large one counts against Transit until release is called.
func (g Guard) readBody(w http.ResponseWriter, r *http.Request, caller share.Key) (release func(), err error) {
	release = func() {}
	if r.ContentLength == 0 {
		return release, nil
	}
	if r.ContentLength > inbound.MaxRequestBytes {
		return release, unreadable(&http.MaxBytesError{})
	}
	source, body := http.MaxBytesReader(w, r.Body, inbound.MaxRequestBytes), new(bytes.Buffer)
	if _, err = body.ReadFrom(io.LimitReader(source, inbound.SmallRequest)); err == nil && body.Len() == inbound.SmallRequest {
		size := inbound.MaxRequestBytes
		if r.ContentLength > 0 {
			size = int(r.ContentLength)
		}
		held, free, full := g.Transit.Acquire(share.With(context.WithoutCancel(r.Context()), caller), size)
		if full != nil {
			return release, full
		}
		release = free
		body.Grow(size - body.Len() + bytes.MinRead)
		interruptibly(held, http.NewResponseController(w).SetReadDeadline, func() { _, err = body.ReadFrom(source) })
		if share.Evicted(held) {
			return release, context.Cause(held)
		}
	}
	r.Body = io.NopCloser(body)
	return release, unreadable(err)
}

// interruptibly runs some I/O, whose deadline it brings forward if ctx ends.
func interruptibly(ctx context.Context, setDeadline func(time.Time) error, transfer func()) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		_ = setDeadline(time.Now())
	})
	if transfer(); !stop() {
		<-interrupted // a ResponseWriter must not be used after its handler
	}
}

func unreadable(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return undecodable(fmt.Sprintf("it is over %d bytes", inbound.MaxRequestBytes))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return apierror.New(apierror.Unavailable, "the request's body did not arrive in time, and nothing was done")
	case err != nil:
		return undecodable(err.Error())
	}
	return nil
}
