// Package redisurl connects to one Redis, a Sentinel group or a Cluster, as a
// URL's scheme says.
package redisurl

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// errMalformed stands in for the parser's error, which would quote the password.
var errMalformed = errors.New("must be a URL such as redis://:PASSWORD@HOST:PORT/0, " +
	"redis+sentinel://HOST:PORT?master_name=NAME&addr=HOST:PORT or redis+cluster://HOST:PORT?addr=HOST:PORT")

// Open returns a client whose calls obey their contexts' deadlines, and that tries
// a dead server once rather than five times. It connects when it is first used.
func Open(url string) (redis.UniversalClient, error) {
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok { // the parser would take redis:6379 for localhost
		return nil, errMalformed
	}
	scheme, kind, _ := strings.Cut(scheme, "+")
	switch url = scheme + "://" + rest; kind {
	case "":
		if o, err := redis.ParseURL(url); err == nil {
			o.ContextTimeoutEnabled, o.DialerRetries = true, 1
			return redis.NewClient(o), nil
		}
	case "sentinel":
		if o, err := redis.ParseFailoverURL(url); err == nil && o.MasterName != "" {
			o.ContextTimeoutEnabled, o.DialerRetries = true, 1
			return redis.NewFailoverClient(o), nil
		}
	case "cluster":
		if o, err := redis.ParseClusterURL(url); err == nil {
			o.ContextTimeoutEnabled, o.DialerRetries = true, 1
			return redis.NewClusterClient(o), nil
		}
	}
	return nil, errMalformed
}

// Check fails if Open would.
func Check(url string) error {
	client, err := Open(url)
	if err != nil {
		return err
	}
	return client.Close()
}
