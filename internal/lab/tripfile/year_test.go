package tripfile

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTwoDigitYearsInEveryOrder(t *testing.T) {
	for _, layout := range []string{"06-01-02", "06/1/2", "06.01.02", "06-Jan-02", "02/01/06", "02-01-06", "2.1.06", "02-Jan-06", "01/02/06", "1-2-06"} {
		for name, tc := range map[string]struct {
			from      string
			n, stride int
		}{
			"a month":        {"2016-03-01", 31, 1},
			"an early month": {"2011-03-01", 31, 1},
			"the millennium": {"1999-12-20", 30, 1},
			"seven years":    {"2009-01-01", 500, 5},
			"a long file":    {"2016-01-01", 3000, 1},
		} {
			t.Run(layout+" "+name, func(t *testing.T) {
				from, err := time.Parse(time.DateOnly, tc.from)
				require.NoError(t, err)
				want, texts := make([]time.Time, tc.n), make([]string, tc.n)
				for i := range want {
					want[i] = from.AddDate(0, 0, i*tc.stride)
					texts[i] = want[i].Format(layout + " 15:04")
				}
				var got []time.Time
				for _, trip := range mustRead(t, withTimes(texts...), Options{}).Trips {
					got = append(got, trip.Start)
				}
				require.True(t, slices.Equal(want, got), "%d trips from %v", len(got), got[:min(len(got), 2)])
			})
		}
	}
}

func TestThePlaceOfTheYear(t *testing.T) {
	for name, tc := range map[string]struct {
		text, order string
		want        []string
		skipped     int
	}{
		"a night, year first":       {withTimes("16-03-24 23:50,16-03-25 0:10"), "", []string{"2016-03-24 20m0s"}, 0},
		"nights, year last":         {withTimes("24/03/15 23:50,25/03/15 0:10", "24/03/16"), "", []string{"2015-03-24 20m0s", "2016-03-24 0s"}, 0},
		"two days, year last":       {withTimes("24-03-16", "25-03-16"), "", []string{"2016-03-24 0s", "2016-03-25 0s"}, 0},
		"new year, year last":       {withTimes("31/12/15", "01/01/16"), "", []string{"2015-12-31 0s", "2016-01-01 0s"}, 0},
		"one day needs no order":    {withTimes("25/03/16 9:00", "25/03/16 10:00"), "", []string{"2016-03-25 0s", "2016-03-25 0s"}, 0},
		"a slip proves nothing":     {withTimes("31/02/16", "25/03/16"), "", []string{"2016-03-25 0s"}, 1},
		"nor does it raise a doubt": {withTimes("32/04/16", "03/04/16 9:00", "03/04/16 10:00"), "", []string{"2016-03-04 0s", "2016-03-04 0s"}, 1},
		"option skips what misfits": {withTimes("16-03-24", "16-02-30", "2016-03-25"), "ymd", []string{"2016-03-24 0s", "2016-03-25 0s"}, 1},
		"option for year last":      {withTimes("16-03-24", "16-03-25"), "dmy", []string{"2024-03-16 0s", "2025-03-16 0s"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := mustRead(t, tc.text, Options{DateOrder: tc.order})
			var got []string
			for _, trip := range f.Trips {
				got = append(got, trip.Start.Format("2006-01-02 ")+trip.Duration.String())
			}
			assert.Equal(t, tc.want, got)
			assert.Equal(t, tc.skipped, f.Skipped())
		})
	}
}

func TestThePlaceOfTheYearIsNotGuessed(t *testing.T) {
	for text, want := range map[string]string{
		withTimes("16-03-24", "16-03-25"): `line 2: "16-03-24" could have its year first or last`,
		withTimes("15-12-31", "16-01-01"): `line 2: "15-12-31" could have its year first or last`,
		withTimes("12-03-05", "12-04-05"): `line 2: "12-03-05" could be day first or month first`,
	} {
		_, err := Read(strings.NewReader(text), Options{})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "--date-order ymd")
	}
}
