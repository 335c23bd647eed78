// Package config reads a node's settings.
package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/viper"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/fleet"
)

// Node is one node's settings. docs/configuration.md describes each.
type Node struct {
	Region      string `mapstructure:"region"`
	Topology    string `mapstructure:"topology"`
	PostgresURL string `mapstructure:"postgres_url"`
	RedisURL    string `mapstructure:"redis_url"`

	Listen         Listen `mapstructure:"listen"`
	AllowPlaintext bool   `mapstructure:"allow_plaintext"`
	Auth           Auth   `mapstructure:"auth"`

	Limits       booking.Limits `mapstructure:"limits"`
	Dispatch     fleet.Settings `mapstructure:"dispatch"`
	Payments     Payments       `mapstructure:"payments"`
	LogRetention time.Duration  `mapstructure:"log_retention"`
}

// Listen is the addresses that a node binds.
type Listen struct {
	GRPC    string `mapstructure:"grpc"`
	HTTP    string `mapstructure:"http"`
	Metrics string `mapstructure:"metrics"`
	Peer    string `mapstructure:"peer"`
}

// Auth names the files that a node checks tokens with, and holds its own in.
type Auth struct {
	PublicKeys    []string `mapstructure:"public_keys"`
	PeerTokenFile string   `mapstructure:"peer_token_file"`
}

// Payments says who holds and charges cards. A city with no provider refuses them.
type Payments struct {
	StripeKeyFile     string  `mapstructure:"stripe_key_file"` // for real cities
	StripeURL         string  `mapstructure:"stripe_url"`
	SandboxURL        string  `mapstructure:"sandbox_url"` // for test cities
	HoldMarginPercent int64   `mapstructure:"hold_margin_percent"`
	CallsPerSecond    float64 `mapstructure:"calls_per_second"`
}

// Default returns the settings that have defaults.
func Default() Node {
	return Node{
		Listen:       Listen{"127.0.0.1:7100", "127.0.0.1:7101", "127.0.0.1:7102", "127.0.0.1:7103"},
		Limits:       booking.DefaultLimits,
		Dispatch:     fleet.DefaultSettings,
		Payments:     Payments{StripeURL: "https://api.stripe.com", HoldMarginPercent: 20, CallsPerSecond: 80},
		LogRetention: 7 * 24 * time.Hour,
	}
}

// Load reads a file, overridden by ONECAB_* variables. Paths in it are relative
// to it. It reports all the mistakes that it finds.
func Load(path string) (Node, error) {
	c := Default()
	yaml, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	v := viper.NewWithOptions(viper.ExperimentalBindStruct(), viper.EnvKeyReplacer(strings.NewReplacer(".", "_")))
	v.SetEnvPrefix("ONECAB")
	v.AutomaticEnv()
	if err = decode(v, yaml, &c); err == nil {
		err = c.check()
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	files := []*string{&c.Topology, &c.Auth.PeerTokenFile, &c.Payments.StripeKeyFile}
	for i := range c.Auth.PublicKeys {
		files = append(files, &c.Auth.PublicKeys[i])
	}
	for _, file := range files {
		if *file != "" {
			*file = Beside(path, *file)
		}
	}
	return c, nil
}

// Beside resolves a path that was read in a file.
func Beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// Mistakes gathers what is wrong with a file.
type Mistakes []error

// Require notes a mistake unless ok.
func (m *Mistakes) Require(ok bool, format string, args ...any) {
	if !ok {
		*m = append(*m, fmt.Errorf(format, args...))
	}
}

func (c *Node) check() error {
	var m Mistakes
	m.Require(c.Region != "", "region is required")
	m.Require(c.PostgresURL != "", "postgres_url is required")
	m.Require(c.RedisURL != "", "redis_url is required")
	m.Require(len(c.Auth.PublicKeys) > 0, "auth.public_keys is required")
	m.Require(min(c.Limits.Offer, c.Limits.Matching, c.Limits.PickupSilence, c.Limits.TripSilence) > 0, "limits must all be positive")
	m.Require(c.Dispatch.Claim >= c.Limits.Offer, "dispatch.claim must be at least limits.offer")
	m.Require(c.Dispatch.HeartbeatTimeout > 0, "dispatch.heartbeat_timeout must be positive")
	m.Require(c.Dispatch.SearchRadiusMeters > 0, "dispatch.search_radius_meters must be positive")
	m.Require(c.Payments.HoldMarginPercent >= 0 && c.Payments.HoldMarginPercent <= 1000, "payments.hold_margin_percent must be 0 to 1000")
	m.Require(c.Payments.CallsPerSecond > 0, "payments.calls_per_second must be positive")
	m.Require(c.LogRetention > 0, "log_retention must be positive")
	for _, l := range [][2]string{{"grpc", c.Listen.GRPC}, {"http", c.Listen.HTTP}, {"peer", c.Listen.Peer}} {
		host, _, err := net.SplitHostPort(l[1])
		m.Require(err == nil, "listen.%s must be HOST:PORT, not %q", l[0], l[1])
		m.Require(err != nil || c.AllowPlaintext || host == "localhost" || net.ParseIP(host).IsLoopback(),
			"listen.%s would carry tokens in plain text off loopback; set allow_plaintext if a mesh or tunnel encrypts it", l[0])
	}
	return errors.Join(m...)
}
