package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Fault says why Redis cannot serve. Its text holds neither a password nor a host.
type Fault struct {
	// Lasting says that waiting will not help: a setting is wrong, here or in Redis.
	Lasting bool
	// Cause is for the log. It is nil if the text says all.
	Cause error

	text string
}

func (f *Fault) Error() string { return f.text }

// Check returns nil if Redis answers, takes a write and does not evict, and else a *Fault.
func (f *Fleet) Check(ctx context.Context) error { return Check(ctx, f.redis, f.region) }

// Check is Fleet.Check for a region that has no fleet yet.
func Check(ctx context.Context, client redis.UniversalClient, region string) error {
	key := prefixOf(region) + "check"
	err := client.Set(ctx, key, "", time.Minute).Err()
	if err == nil {
		err = client.Eval(ctx, "return 1", []string{key}).Err()
	}
	if cluster, ok := client.(*redis.ClusterClient); ok && err == nil {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return checkMemory(ctx, master) })
	} else if err == nil {
		err = checkMemory(ctx, client)
	}
	if _, known := errors.AsType[*Fault](err); known || err == nil {
		return err
	}
	text, lasting := diagnose(err)
	return &Fault{Lasting: lasting, Cause: err, text: text}
}

const outOfMemory = "Redis is out of memory"

// checkMemory reads INFO, as managed services block CONFIG. It names no section:
// miniredis, which never evicts, has none on memory.
func checkMemory(ctx context.Context, server redis.UniversalClient) error {
	info := redis.NewInfoCmd(ctx, "info")
	err := server.Process(ctx, info)
	if redis.IsPermissionError(err) || redis.HasErrorPrefix(err, "unknown command") {
		return &Fault{text: "Redis does not allow INFO, so whether it evicts is unknown"}
	} else if err != nil {
		return err
	}
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		return &Fault{Lasting: true, text: fmt.Sprintf("maxmemory-policy is %s in Redis, which would evict claims and drivers; set it to noeviction", policy)}
	}
	// The write reached only one master of a Cluster.
	used, _ := strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	if most, _ := strconv.ParseInt(info.Item("Memory", "maxmemory"), 10, 64); most > 0 && used > most {
		return &Fault{text: outOfMemory}
	}
	return nil
}

// temporaryErrors begin the replies of a server that is set up correctly, but cannot serve for
// now.
var temporaryErrors = []string{"LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN", "TRYAGAIN", "NOREPLICAS", "MISCONF", "max number of clients"}

func diagnose(err error) (text string, lasting bool) {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	reply, answered := errors.AsType[redis.Error](err)
	switch {
	case untrusted:
		return "the TLS certificate of Redis is not trusted, or is for another name", true
	case plain:
		return "Redis does not speak TLS; use redis:// in redis_url", true
	case !answered:
		return "Redis does not answer", false
	case errors.Is(reply, redis.Nil):
		return "the Redis sentinels know no master by the master_name in redis_url", true
	case redis.IsAuthError(reply):
		return "Redis refuses the user name or password in redis_url", true
	case redis.IsReadOnlyError(reply):
		return "Redis is a read-only replica", true
	case redis.IsOOMError(reply):
		return outOfMemory, false
	case redis.HasErrorPrefix(reply, "MOVED"), redis.HasErrorPrefix(reply, "ASK"):
		return "Redis is a Cluster; use redis+cluster:// in redis_url", true
	}
	words, _, _ := strings.Cut(reply.Error(), ", with args") // which may be a password
	return "Redis refuses: " + words, !slices.ContainsFunc(temporaryErrors, func(prefix string) bool { return redis.HasErrorPrefix(reply, prefix) })
}
