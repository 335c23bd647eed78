package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/onecab/onecab/internal/config"
)

const least = "region: a\npostgres_url: postgres://db\nredis_url: redis://cache\nauth:\n  public_keys: [k.pub]\n"

func write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
}

func load(t *testing.T, yaml string, overrides ...string) (config.Node, error) {
	t.Chdir(t.TempDir())
	write(t, "node.yaml", yaml)
	return config.Load("node.yaml", overrides...)
}

func TestFlagsOverrideVariablesWhichOverrideTheFile(t *testing.T) {
	t.Setenv("ONECAB_LIMITS_MATCHING", "2s")
	t.Setenv("ONECAB_LIMITS_TRIP_SILENCE", "2s")
	t.Setenv("ONECAB_DRAIN_DELAY", "2s")
	c, err := load(t, least+"limits: {offer: 1s, matching: 1s, trip_silence: 1s}", "limits.trip_silence=3s", "auth.public_keys=a,b")
	require.NoError(t, err)
	require.Equal(t, []time.Duration{time.Second, 2 * time.Second, 3 * time.Second, 2 * time.Minute, 2 * time.Second},
		[]time.Duration{c.Limits.Offer, c.Limits.Matching, c.Limits.TripSilence, c.Limits.PickupSilence, c.DrainDelay})
	require.Equal(t, []string{"a", "b"}, c.Auth.PublicKeys)
}

func TestFilesFromWindowsReadLikeCleanOnes(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"node.yaml": least + "drain_delay: 0\nredis_url_file: url\n", "url": "redis://:secret@cache\n"} {
		saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		require.NoError(t, err)
		write(t, filepath.Join(dir, name), saved)
	}
	c, err := config.Load(filepath.Join(dir, "node.yaml"))
	require.NoError(t, err)
	require.Equal(t, "redis://:secret@cache", c.RedisURL)
	require.Equal(t, []string{filepath.Join(dir, "k.pub")}, c.Auth.PublicKeys)
}

func TestEachMistakeNamesItsSourceAndKey(t *testing.T) {
	t.Setenv("ONECAB_LOG_RETENTION", "7d")
	_, err := load(t, "regoin: a\nredis_url_file: gone\nlimits: {offer: 10, mathcing: 1m}\nauth: {public_keys: k.pub}", "payments.calls_per_second=0")
	require.EqualError(t, err, `node.yaml: limits.offer: "10" needs a unit of ms, s, m or h, as in 30s or 1h30m
node.yaml: limits.mathcing: unknown key
ONECAB_LOG_RETENTION: log_retention: "7d" needs a unit of ms, s, m or h, as in 30s or 1h30m
node.yaml: regoin: unknown key
node.yaml: postgres_url: is required, or postgres_url_file
node.yaml: redis_url_file: open gone: no such file or directory
node.yaml: region: is required
--set: payments.calls_per_second: must be positive`)
}

func TestPlainTextOffLoopbackMustBeAskedFor(t *testing.T) {
	for _, port := range []string{"grpc", "http", "peer"} {
		open := least + "listen: {" + port + ": ':7000'}"
		_, err := load(t, open)
		require.ErrorContains(t, err, "listen."+port+": :7000 would carry tokens in plain text")
		_, err = load(t, open, "allow_plaintext=true")
		require.NoError(t, err)
		_, err = load(t, open, "tls.cert_file=c", "tls.key_file=k")
		require.NoError(t, err)
	}
}
