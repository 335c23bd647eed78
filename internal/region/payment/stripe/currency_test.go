package stripe

import (
	"flag"
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestCurrenciesOnTheWire(t *testing.T) {
	p, box := setup(t)
	for i, c := range []struct {
		currency             string
		asked, sent, charged int64
	}{
		{"USD", 1234, 1234, 1234},
		{"HUF", 123456, 123456, 123456},
		{"JPY", 1234, 1234, 1234},
		{"ISK", 1234, 123400, 1234},
		{"UGX", 1234, 123400, 1234},
		{"MGA", 123499, 1234, 123400},
		{"KWD", 1239, 1230, 1230},
	} {
		o := order(c.currency)
		o.Amount = money(c.currency, c.asked)
		held, err := p.Authorize(t.Context(), c.currency, o)
		require.NoError(t, err)
		require.Equal(t, money(c.currency, c.charged), held.Amount)
		captured, err := p.Capture(t.Context(), c.currency+"/capture", held.ID, o.Amount)
		require.NoError(t, err)
		require.Equal(t, money(c.currency, c.charged), captured.Captured)
		require.Equal(t, c.sent, box.Intents()[i].AmountReceived, c.currency)
	}
}

func TestConversionChargesTheMostThatIsNoMoreThanAsked(t *testing.T) {
	// How many of each unit make a major one: ISO's, Stripe's, and the least chargeable.
	type units struct {
		currency                string
		iso, stripe, chargeable int64
	}
	currencies := []units{
		{"USD", 100, 100, 100}, {"TWD", 100, 100, 100}, {"JPY", 1, 1, 1}, {"XOF", 1, 1, 1},
		{"ISK", 1, 100, 1}, {"UGX", 1, 100, 1}, {"MGA", 100, 1, 1},
		{"BHD", 1000, 1000, 100}, {"JOD", 1000, 1000, 100}, {"KWD", 1000, 1000, 100},
		{"OMR", 1000, 1000, 100}, {"TND", 1000, 1000, 100},
	}
	amounts := rapid.OneOf(rapid.Int64(), rapid.Int64Range(-1, 1000), rapid.Int64Range(math.MaxInt64/100-2, math.MaxInt64/100+2))
	rapid.Check(t, func(t *rapid.T) {
		asked := amounts.Draw(t, "asked")
		for _, c := range currencies {
			want := big.NewInt(asked)
			want.Mul(want, big.NewInt(c.chargeable)).Div(want, big.NewInt(c.iso)).Mul(want, big.NewInt(c.stripe/c.chargeable))

			sent, refused := toStripe(money(c.currency, asked))
			switch {
			case want.Sign() <= 0:
				require.Equal(t, tooSmall, refused, c)
			case !want.IsInt64():
				require.Equal(t, tooLarge, refused, c)
			default:
				require.Empty(t, refused, c)
				require.Equal(t, want.Int64(), sent, c)
				require.Equal(t, money(c.currency, asked-asked%(c.iso/c.chargeable)), fromStripe(sent, c.currency))
			}
		}
	})
}
