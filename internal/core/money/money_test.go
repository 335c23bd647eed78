package money_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/money"
)

func TestAmountsAreInISOMinorUnits(t *testing.T) {
	for text, minor := range map[string]int64{"12.50 USD": 1250, "0.07 EUR": 7, "900 JPY": 900, "15000.00 IDR": 1_500_000, "1.239 KWD": 1239} {
		m, err := money.Parse(text)
		require.NoError(t, err)
		require.Equal(t, minor, m.GetAmountMinor(), text)
		require.Equal(t, text, money.Format(m))
	}
	require.EqualValues(t, 1780, money.Round(17.8, "USD").GetAmountMinor())
	for _, text := range []string{"12", "-1USD", "1,50EUR", "1.005USD", "1.5JPY", "999999999999999999USD"} {
		_, err := money.Parse(text)
		require.Error(t, err, text)
	}
}
