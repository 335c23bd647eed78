package tripfile

import (
	"bytes"
	"encoding/csv"
	"flag"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paulmach/orb"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func drawPoint(t *rapid.T) orb.Point {
	degrees := func(limit float64) float64 {
		return rapid.Float64Range(-limit, limit).Filter(func(v float64) bool { return v != 0 }).Draw(t, "degrees")
	}
	return orb.Point{degrees(180), degrees(90)}
}

func TestTripsSurviveAnyDialect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mark := rapid.SampledFrom([]string{".", ","}).Draw(t, "decimal mark")
		number := func(v float64) string { return strings.Replace(strconv.FormatFloat(v, 'f', -1, 64), ".", mark, 1) }
		layout := rapid.SampledFrom([]string{
			time.DateTime, time.RFC3339, "1/2/2006 3:04:05 PM", "02/01/06 15:04:05", "2.1.2006 15:04:05", "2-Jan-06 15:04:05",
		}).Draw(t, "layout")
		order := rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6}).Draw(t, "column order")

		text := bytes.NewBufferString(rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + "Taxi trips\n")
		w := csv.NewWriter(text)
		w.Comma = rapid.SampledFrom([]rune(delimiters)).Draw(t, "delimiter")
		w.UseCRLF = rapid.Bool().Draw(t, "CRLF")
		write := func(fields ...string) {
			shuffled := make([]string, len(order)+rapid.IntRange(0, 2).Draw(t, "trailing fields"))
			for from, to := range order {
				shuffled[to] = fields[from]
			}
			require.NoError(t, w.Write(shuffled))
		}

		write(strings.Split(strings.TrimSpace(plainHeader), ",")...)
		want := make([]Trip, rapid.IntRange(1, 20).Draw(t, "trips"))
		for i := range want {
			trip := Trip{
				Line: i + 3, Pickup: drawPoint(t), Dropoff: drawPoint(t),
				Start:    time.Unix(rapid.Int64Range(1e9, 2e9).Draw(t, "start"), 0).UTC(),
				Duration: time.Duration(rapid.IntRange(0, 7200).Draw(t, "seconds")) * time.Second,
				Fare:     float64(rapid.IntRange(0, 1e6).Draw(t, "cents")) / 100,
			}
			if i == len(want)-1 {
				trip.Start = plainTrip(0).Start // on the 25th, which proves the date order
			}
			want[i] = trip
			write(number(trip.Pickup.Lat()), number(trip.Pickup.Lon()), number(trip.Dropoff.Lat()), number(trip.Dropoff.Lon()),
				trip.Start.Format(layout), trip.Start.Add(trip.Duration).Format(layout), number(trip.Fare))
		}
		w.Flush()

		f, err := Read(text, Options{})
		require.NoError(t, err)
		require.Equal(t, want, contentOf(t, f).Trips)
	})
}

func FuzzRead(f *testing.F) {
	f.Add(plainHeader + plainRow + "0,0,,\"x\"\r\n")
	f.Add(withTimes("3/4/14 1:05 PM,4-Mar-14 13:20+01:00,$1.5", "13/4/2014", "41703.5"))
	f.Add("\ufeffTitle\rstart_lat;start_lon;end_lat;end_lon;fare\r1,5;(2);3;4-;1.204,50 €;;")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read(strings.NewReader(text), Options{})
		if err != nil {
			require.Nil(t, file)
			return
		}
		trips := contentOf(t, file).Trips
		require.Equal(t, file.Rows, len(trips)+file.Skipped())
		_, timed := file.Columns["pickup-time"]
		line := 1
		for _, trip := range trips {
			require.Greater(t, trip.Line, line)
			line = trip.Line
			for _, p := range []orb.Point{trip.Pickup, trip.Dropoff} {
				require.True(t, p.Lon() != 0 && p.Lat() != 0 && math.Abs(p.Lon()) <= 180 && math.Abs(p.Lat()) <= 90, p)
			}
			require.Equal(t, timed, !trip.Start.IsZero())
			require.True(t, trip.Duration >= 0 && trip.Fare >= 0, trip)
		}
	})
}
