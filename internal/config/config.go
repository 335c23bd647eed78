// Package config reads a node's settings.
package config

import (
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/region/fleet"
)

// Node is one node's settings. docs/reference/settings.md describes each.
type Node struct {
	Region          string `mapstructure:"region"`
	Topology        string `mapstructure:"topology"`
	PostgresURL     string `mapstructure:"postgres_url"`
	PostgresURLFile string `mapstructure:"postgres_url_file"`
	RedisURL        string `mapstructure:"redis_url"`
	RedisURLFile    string `mapstructure:"redis_url_file"`

	Listen         Listen `mapstructure:"listen"`
	TLS            TLS    `mapstructure:"tls"`
	AllowPlaintext bool   `mapstructure:"allow_plaintext"`
	Auth           Auth   `mapstructure:"auth"`

	Limits       booking.Limits `mapstructure:"limits"`
	Dispatch     fleet.Settings `mapstructure:"dispatch"`
	Payments     Payments       `mapstructure:"payments"`
	LogRetention time.Duration  `mapstructure:"log_retention"`
	DrainDelay   time.Duration  `mapstructure:"drain_delay"`

	file       string
	overridden []string // keys that flags set
}

// Listen is the addresses that a node binds.
type Listen struct {
	GRPC    string `mapstructure:"grpc"`
	HTTP    string `mapstructure:"http"`
	Metrics string `mapstructure:"metrics"`
	Peer    string `mapstructure:"peer"`
}

// TLS names the region's certificate, and the authorities that vouch for its peers.
type TLS struct {
	CertFile   string `mapstructure:"cert_file"`
	KeyFile    string `mapstructure:"key_file"`
	PeerCAFile string `mapstructure:"peer_ca_file"`
}

// On reports whether the node speaks TLS.
func (t TLS) On() bool { return t != TLS{} }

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
	CallsPerSecond    float64 `mapstructure:"calls_per_second"` // to each endpoint
}

// Default returns the settings that have defaults.
func Default() Node {
	return Node{
		Listen:       Listen{"127.0.0.1:7100", "127.0.0.1:7101", "127.0.0.1:7102", "127.0.0.1:7103"},
		Limits:       booking.DefaultLimits,
		Dispatch:     fleet.DefaultSettings,
		Payments:     Payments{StripeURL: "https://api.stripe.com", HoldMarginPercent: 20, CallsPerSecond: 25},
		LogRetention: 7 * 24 * time.Hour,
	}
}
