package node

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/grpclog"
)

// These libraries would write plain text into the log. gRPC's logger can safely be
// set only before anything uses gRPC. Like its own, this one keeps errors alone.
func init() {
	redis.SetLogger(newLibraryLog("go-redis"))
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, newLibraryLog("grpc")))
}

// libraryLog passes a library's lines to slog. An outage would bring one for every
// call, so after the first few it passes one a second.
type libraryLog struct {
	name  string
	limit *rate.Limiter
}

func newLibraryLog(name string) libraryLog {
	return libraryLog{name, rate.NewLimiter(rate.Every(time.Second), 10)}
}

func (l libraryLog) Printf(ctx context.Context, format string, args ...any) {
	if l.limit.Allow() {
		slog.WarnContext(ctx, strings.TrimSpace(fmt.Sprintf(format, args...)), "library", l.name)
	}
}

func (l libraryLog) Write(line []byte) (int, error) {
	l.Printf(context.Background(), "%s", line)
	return len(line), nil
}
