package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config"
)

func TestFilesAreReadUpToALimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, make([]byte, config.MaxTextBytes), 0o600))
	text, err := config.ReadText(path)
	require.NoError(t, err)
	require.Len(t, text, config.MaxTextBytes)

	const refusal = "is larger than the limit of 4 MiB"
	_, err = config.ReadText("/dev/zero")
	require.EqualError(t, err, "/dev/zero "+refusal)
	_, err = config.Load("/dev/zero")
	require.ErrorContains(t, err, refusal)
	require.ErrorContains(t, config.Decode(make([]byte, config.MaxTextBytes+1), &struct{}{}), refusal)
}
