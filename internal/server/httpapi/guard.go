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
	"github.com/onecab/onecab/internal/server/intake"
	"github.com/onecab/onecab/internal/wire/apierror"
)

const healthPath = "/healthz"

// Guard is what a request must pass before it is routed.
type Guard struct {
	Authenticate intake.Authenticate
	// Transit is the room for large bodies and answers that are on their way.
	Transit *share.Room
	// Pulse is the time between the spaces that keep an idle stream open.
	Pulse time.Duration
}

// admit checks a request's token and only then reads its body, which may hold room
// until leave is called, even after an error.
func (g Guard) admit(a *answer) (leave func(), err error) {
	r := a.request
	id, err := g.Authenticate(metadata.NewIncomingContext(r.Context(), metadata.MD{"authorization": r.Header["Authorization"]}))
	intake.At(r.Context().Value(http.LocalAddrContextKey)).Checked(err)
	if err = cmp.Or(err, checkRequest(r)); err != nil {
		return func() {}, err
	}
	a.caller = id.Token
	return g.readBody(a.ResponseWriter, r, a.caller)
}

// readBody replaces the request's body with a copy in memory. Its deadline is the
// server's ReadTimeout. A large one holds room until leave is called.
func (g Guard) readBody(w http.ResponseWriter, r *http.Request, caller share.Key) (leave func(), err error) {
	leave = func() {}
	if r.ContentLength == 0 {
		return leave, nil
	}
	if r.ContentLength > intake.MaxRequestBytes {
		return leave, unreadable(&http.MaxBytesError{})
	}
	source, body := http.MaxBytesReader(w, r.Body, intake.MaxRequestBytes), new(bytes.Buffer)
	if _, err = body.ReadFrom(io.LimitReader(source, intake.SmallRequest)); err == nil && body.Len() == intake.SmallRequest {
		size := intake.MaxRequestBytes
		if r.ContentLength > 0 {
			size = int(r.ContentLength)
		}
		held, release, full := g.Transit.Enter(share.With(context.WithoutCancel(r.Context()), caller), size)
		if full != nil {
			return leave, full
		}
		leave = release
		body.Grow(size - body.Len() + bytes.MinRead)
		interruptibly(held, http.NewResponseController(w).SetReadDeadline, func() { _, err = body.ReadFrom(source) })
		if share.Shed(held) {
			return leave, context.Cause(held)
		}
	}
	r.Body = io.NopCloser(body)
	return leave, unreadable(err)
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
		return undecodable(fmt.Sprintf("it is over %d bytes", intake.MaxRequestBytes))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return apierror.New(apierror.Unavailable, "the request's body did not arrive in time, and nothing was done")
	case err != nil:
		return undecodable(err.Error())
	}
	return nil
}
