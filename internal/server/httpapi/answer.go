package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/server/inbound"
)

// largeAnswer is more than a socket is sure to take without its reader's help.
const largeAnswer = 64 << 10

// answer writes one call's answer. It gives a slow reader of a single answer only
// so much time and memory, and keeps a stream from looking dead to a proxy.
type answer struct {
	http.ResponseWriter
	guard   Guard
	request *http.Request
	caller  share.Key

	mu        sync.Mutex
	keepAlive *time.Timer // set while a stream is open
}

// openStream sends a stream's status line at once: its first message may be hours away.
func openStream(_ context.Context, w http.ResponseWriter, m proto.Message) error {
	if m != nil {
		return nil
	}
	a := w.(*answer)
	a.Header().Set("Content-Type", "application/json")
	a.Header().Set("Cache-Control", "no-store, no-transform")
	a.Header().Set("X-Accel-Buffering", "no") // nginx would hold messages back until it had 4 KiB
	a.mu.Lock()
	defer a.mu.Unlock()
	a.keepAlive = time.AfterFunc(a.guard.KeepAlive, a.sendSpace)
	// A stream may be read at any pace, and holds only its place among the streams.
	return errors.Join(a.control().SetWriteDeadline(time.Time{}), a.control().Flush())
}

// sendSpace sends what JSON allows before the next object. A blank line would
// break a program that decodes line by line.
func (a *answer) sendSpace() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.keepAlive == nil {
		return
	}
	if _, err := io.WriteString(a.ResponseWriter, " "); err == nil && a.control().Flush() == nil {
		a.keepAlive.Reset(a.guard.KeepAlive)
	}
}

func (a *answer) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.keepAlive != nil {
		a.keepAlive.Stop()
		a.keepAlive = nil
	}
}

func (a *answer) control() *http.ResponseController {
	return http.NewResponseController(a.ResponseWriter)
}

func (a *answer) WriteHeader(code int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.keepAlive == nil {
		a.ResponseWriter.WriteHeader(code)
	}
}

func (a *answer) Write(p []byte) (n int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.keepAlive != nil {
		a.keepAlive.Reset(a.guard.KeepAlive)
		return a.ResponseWriter.Write(p)
	}
	_ = a.control().SetWriteDeadline(time.Now().Add(inbound.Timeout))
	if len(p) < largeAnswer {
		return a.ResponseWriter.Write(p)
	}
	held, release, err := a.guard.Transit.Acquire(share.With(a.request.Context(), a.caller), len(p))
	if err != nil {
		refuse(a.ResponseWriter, a.request, err)
		return len(p), nil
	}
	defer release()
	interruptibly(held, a.control().SetWriteDeadline, func() { n, err = a.ResponseWriter.Write(p) })
	return n, err
}

// FlushError is what http.ResponseController calls.
func (a *answer) FlushError() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.control().Flush()
}
