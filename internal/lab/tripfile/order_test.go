package tripfile

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withTimes makes a file with a row for each "start" or "start,end".
func withTimes(times ...string) string {
	return plainHeader + points + "," + strings.Join(times, "\n"+points+",") + "\n"
}

func TestDateOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		text, order string
		want        []string
	}{
		"later row proves day first":   {withTimes("3/4/2014", "5/5/2014", "13/4/14"), "", []string{"Apr 3 0s", "May 5 0s", "Apr 13 0s"}},
		"later row proves month first": {withTimes("3/4/2014", "3/13/2014"), "", []string{"Mar 4 0s", "Mar 13 0s"}},
		"end time proves it":           {withTimes("3/4/2014", "12/4/2014 23:50,13/4/2014 0:10"), "", []string{"Apr 3 0s", "Apr 12 20m0s"}},
		"unusable row proves it":       {withTimes("3/4/2014", "4/4/2014") + ",,,,13/4/2014", "", []string{"Apr 3 0s", "Apr 4 0s"}},
		"one day needs no order":       {withTimes("3/4/2014 9:00", "3/4/2014 10:00"), "", []string{"Mar 4 0s", "Mar 4 0s"}},
		"one night, day first":         {withTimes("3/4/2014 23:50,4/4/2014 0:10"), "", []string{"Apr 3 20m0s"}},
		"one night, month first":       {withTimes("3/4/2014 23:50,3/5/2014 0:10"), "", []string{"Mar 4 20m0s"}},
		"dots mean day first":          {withTimes("03.04.2014", "05.04.2014"), "", []string{"Apr 3 0s", "Apr 5 0s"}},
		"proof outweighs dots":         {withTimes("03.04.2014", "03.14.2014"), "", []string{"Mar 4 0s", "Mar 14 0s"}},
		"option skips what misfits":    {withTimes("3/4/2014", "3/14/2014", "2014-03-04"), "dmy", []string{"Apr 3 0s", "Mar 4 0s"}},
		"option for month first":       {withTimes("3/4/2014", "3/5/2014"), "mdy", []string{"Mar 4 0s", "Mar 5 0s"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, trip := range mustRead(t, tc.text, Options{DateOrder: tc.order}).Trips {
				got = append(got, trip.Start.Format("Jan 2 ")+trip.Duration.String())
			}
			assert.Equal(t, tc.want, got)
		})
	}
}

func TestDateOrderIsNotGuessed(t *testing.T) {
	for text, want := range map[string]string{
		withTimes("3/4/2014 9:00", "3/5/2014 9:00"): `line 2: "3/4/2014 9:00" could be day first or month first`,
		withTimes("4/4/2014", "4/5/2014"):           `line 3: "4/5/2014" could be`,
		withTimes("13/4/2014", "4/14/2014"):         `line 3: "4/14/2014" is month first, but "13/4/2014" on line 2 is day first`,
	} {
		_, err := Read(strings.NewReader(text), Options{})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "--date-order")
	}
}

func TestLateProofCorrectsEveryRun(t *testing.T) {
	const early = 1000
	f := mustRead(t, plainHeader+strings.Repeat(points+",3/4/2014\n", early)+points+",13/4/2014\n", Options{})
	require.Len(t, f.Trips, early+1)
	for i, trip := range f.Trips {
		require.Equal(t, i+2, trip.Line)
		require.Equal(t, time.April, trip.Start.Month())
	}
}
