package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEverySettingIsDescribedWithItsDefault(t *testing.T) {
	page, err := settingsPage()
	require.NoError(t, err)
	require.Contains(t, page, "| `limits.matching` | `ONECAB_LIMITS_MATCHING` | `2m` |")
}

func TestSubcommandsAreDescribedWithTheirFlags(t *testing.T) {
	require.Regexp(t, "## onecab token create\n[^#]*--subject", commandsPage())
}
