package config

import (
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/viper"

	"github.com/onecab/onecab/internal/wire/transport"
)

// Load reads a file, overridden by ONECAB_* variables, and those by KEY=VALUE pairs.
// Paths are relative to the file. Its error is Mistakes, beside which it returns as
// much as it could read.
func Load(path string, overrides ...string) (Node, error) {
	c := Default()
	c.file = path
	v := viper.NewWithOptions(viper.ExperimentalBindStruct(), viper.EnvKeyReplacer(strings.NewReplacer(".", "_")))
	v.SetEnvPrefix("ONECAB")
	v.AutomaticEnv()
	for _, pair := range overrides {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return c, Mistakes{{Source: "--set", Problem: "must be KEY=VALUE"}}
		}
		c.overridden = append(c.overridden, strings.ToLower(key))
		v.Set(key, value)
	}
	yaml, err := ReadFile(path, MaxTextBytes)
	if err != nil {
		return c, Mistakes{{Problem: err.Error()}}
	}
	m := decode(v, yaml, &c)
	if !m.Unreadable() {
		c.resolveFiles(&m)
		c.check(&m)
	}
	return c, c.Blame(m)
}

// Variable returns the name of the environment variable for a key.
func Variable(key string) string {
	return "ONECAB_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// Blame returns mistakes in these settings, each with the flag, variable or file
// that it came from, or nil if there are none.
func (c *Node) Blame(m Mistakes) error {
	return m.from(func(key string) string {
		if slices.ContainsFunc(c.overridden, func(set string) bool { return strings.HasPrefix(set+".", key+".") }) {
			return "--set"
		}
		if os.Getenv(Variable(key)) != "" {
			return Variable(key)
		}
		return c.file
	})
}

func (c *Node) resolveFiles(m *Mistakes) {
	files := []*string{
		&c.Topology, &c.PostgresURLFile, &c.RedisURLFile, &c.TLS.CertFile, &c.TLS.KeyFile, &c.TLS.PeerCAFile,
		&c.Auth.PeerTokenFile, &c.Payments.StripeKeyFile,
	}
	for i := range c.Auth.PublicKeys {
		files = append(files, &c.Auth.PublicKeys[i])
	}
	for _, file := range files {
		*file = Beside(c.file, *file)
	}
	secret := func(key string, value *string, file string) {
		if file == "" {
			m.Require(*value != "", key, "is required, or %s_file", key)
			return
		}
		var err error
		*value, err = ReadText(file)
		m.Note(key+"_file", err)
		m.Require(*value != "", key+"_file", "%s is empty", file)
	}
	secret("postgres_url", &c.PostgresURL, c.PostgresURLFile)
	secret("redis_url", &c.RedisURL, c.RedisURLFile)
}

func (c *Node) check(m *Mistakes) {
	const positive = "must be positive"
	m.Require(c.Region != "", "region", "is required")
	m.Require(len(c.Auth.PublicKeys) > 0, "auth.public_keys", "is required")
	m.Require(!c.TLS.On() || c.TLS.CertFile != "", "tls.cert_file", "is required for TLS")
	m.Require(!c.TLS.On() || c.TLS.KeyFile != "", "tls.key_file", "is required for TLS")
	m.Require(c.Limits.Offer > 0, "limits.offer", positive)
	m.Require(c.Limits.Matching > 0, "limits.matching", positive)
	m.Require(c.Limits.PickupSilence > 0, "limits.pickup_silence", positive)
	m.Require(c.Limits.TripSilence > 0, "limits.trip_silence", positive)
	m.Require(c.Dispatch.Claim >= c.Limits.Offer, "dispatch.claim", "must be at least limits.offer")
	m.Require(c.Dispatch.HeartbeatTimeout > 0, "dispatch.heartbeat_timeout", positive)
	m.Require(c.Dispatch.SearchRadiusMeters > 0, "dispatch.search_radius_meters", positive)
	m.Require(c.Payments.HoldMarginPercent >= 0 && c.Payments.HoldMarginPercent <= 1000, "payments.hold_margin_percent", "must be 0 to 1000")
	m.Require(c.Payments.CallsPerSecond > 0, "payments.calls_per_second", positive)
	m.Require(c.LogRetention > 0, "log_retention", positive)
	m.Require(c.DrainDelay >= 0, "drain_delay", "must not be negative")
	for _, l := range []struct{ key, address string }{
		{"listen.grpc", c.Listen.GRPC}, {"listen.http", c.Listen.HTTP}, {"listen.metrics", c.Listen.Metrics}, {"listen.peer", c.Listen.Peer},
	} {
		m.Require(IsAddress(l.address), l.key, "must be HOST:PORT, not %q", l.address)
		if l.key != "listen.metrics" { // which takes no tokens
			c.RequirePrivate(m, l.key, l.address)
		}
	}
}

// IsAddress reports whether text is a HOST:PORT.
func IsAddress(text string) bool {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

// RequirePrivate notes a mistake if tokens to or from an address could be overheard.
func (c *Node) RequirePrivate(m *Mistakes, key, address string) {
	m.Require(c.TLS.On() || c.AllowPlaintext || transport.Loopback(address), key,
		"%s would carry tokens in plain text off loopback; set tls.cert_file and tls.key_file, or allow_plaintext if a mesh or tunnel encrypts it", address)
}
