// Package redisurl connects to one Redis, a Sentinel group or a Cluster, as a
// URL's scheme says.
package redisurl

import (
	"cmp"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// errMalformed stands in for the parser's error, which would quote the password.
var errMalformed = errors.New("must be a URL such as redis://:PASSWORD@HOST:PORT/0, " +
	"redis+sentinel://:PASSWORD@HOST:PORT?master_name=NAME&addr=HOST:PORT or redis+cluster://:PASSWORD@HOST:PORT?addr=HOST:PORT")

// Open returns a client whose every call has a deadline, and that tries a dead
// server once rather than five times. It connects when it is first used.
func Open(url string) (redis.UniversalClient, error) {
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok { // the parser would take redis:6379 for localhost
		return nil, errMalformed
	}
	scheme, kind, _ := strings.Cut(scheme, "+")
	open := map[string]func(string) (redis.UniversalClient, error){"": openServer, "sentinel": openSentinel, "cluster": openCluster}[kind]
	if open == nil {
		return nil, errMalformed
	}
	client, err := open(scheme + "://" + rest)
	if err != nil {
		return nil, errMalformed
	}
	client.AddHook(deadline{})
	return client, nil
}

func openServer(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled, o.DialerRetries = true, 1
	limitAttempts(&o.DialTimeout, &o.ReadTimeout, &o.ConnMaxIdleTime)
	return redis.NewClient(o), nil
}

func openSentinel(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(url)
	if err != nil || o.MasterName == "" || o.RouteByLatency || o.RouteRandomly {
		return nil, errMalformed
	}
	// The parser gives the URL's user to the sentinels alone. One that asks for no
	// password takes any, and so does such a server.
	if o.Username == "" && o.Password == "" {
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
	}
	if o.TLSConfig != nil {
		o.TLSConfig.ServerName = "" // each server's own, rather than the first sentinel's
	}
	// A dial asks a frozen sentinel four times before it turns to the others.
	o.MaxRetries, o.DialTimeout = cmp.Or(o.MaxRetries, 1), cmp.Or(o.DialTimeout, 6*attemptTimeout)
	o.ContextTimeoutEnabled, o.DialerRetries, o.Dialer = true, 1, dialer(o.TLSConfig)
	limitAttempts(&o.ReadTimeout, &o.ConnMaxIdleTime)
	return redis.NewFailoverClient(o), nil
}

func openCluster(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(url)
	if err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled, o.DialerRetries, o.Dialer = true, 1, dialer(o.TLSConfig)
	// A frozen master redirects nobody to its successor, so the slots are read often.
	limitAttempts(&o.DialTimeout, &o.ReadTimeout, &o.ConnMaxIdleTime, &o.ClusterStateReloadInterval)
	return redis.NewClusterClient(o), nil
}

// Check fails if Open would.
func Check(url string) error {
	client, err := Open(url)
	if err != nil {
		return err
	}
	return client.Close()
}
