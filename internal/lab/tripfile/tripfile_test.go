package tripfile

import (
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/paulmach/orb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	plainHeader = "pickup_lat,pickup_lon,dropoff_lat,dropoff_lon,pickup_time,dropoff_time,fare\n"
	points      = "40.5,-73.25,40.75,-73.5"
	plainRow    = points + ",2014-03-25 13:05:00,2014-03-25 13:20:00,12.5\n"
)

// plainTrip is what plainRow says.
func plainTrip(line int) Trip {
	return Trip{
		Line: line, Pickup: orb.Point{-73.25, 40.5}, Dropoff: orb.Point{-73.5, 40.75},
		Start: time.Date(2014, 3, 25, 13, 5, 0, 0, time.UTC), Duration: 15 * time.Minute, Fare: 12.5,
	}
}

// content is a file with its trips in the order of their lines.
type content struct {
	*File
	Trips []Trip
}

func contentOf(t require.TestingT, f *File) content {
	c := content{File: f}
	for trip, err := range f.Trips() {
		require.NoError(t, err)
		c.Trips = append(c.Trips, trip)
	}
	require.True(t, slices.IsSortedFunc(c.Trips, compareTrips))
	slices.SortFunc(c.Trips, func(a, b Trip) int { return a.Line - b.Line })
	return c
}

// mustRead uses short runs, so that even a few trips go through the temporary file.
func mustRead(t *testing.T, text string, opts Options) content {
	t.Helper()
	f, err := read(strings.NewReader(text), opts, 2+len(text)/1000)
	require.NoError(t, err)
	defer f.Close()
	return contentOf(t, f)
}

// repeating is an endless text.
type repeating struct {
	text string
	at   int
}

func (r *repeating) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	const rows, row = 100_000, points + ",03/04/16 10:00\n" // which reads in all three orders
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := live()
	f, err := read(io.MultiReader(strings.NewReader(plainHeader), io.LimitReader(&repeating{text: row}, rows*int64(len(row)))), Options{}, rows/20)
	require.NoError(t, err)
	defer f.Close()
	assert.Less(t, live()-before, int64(10*rows))
	assert.Len(t, contentOf(t, f).Trips, rows)
}

func TestEndlessInputIsRefused(t *testing.T) {
	for start, want := range map[string]string{"": "no header row", "\x1f\x8b": "not Parquet, a workbook or an archive", plainHeader: "limit of 1 MiB"} {
		_, err := Read(io.MultiReader(strings.NewReader(start), &repeating{text: strings.Repeat("x", 1000)}), Options{})
		assert.ErrorContains(t, err, want)
	}
	_, err := Read(io.MultiReader(strings.NewReader(plainHeader+`"`), &repeating{text: plainRow}), Options{})
	assert.ErrorContains(t, err, "a quote that is not closed")
}

func TestATemporaryFolderIsNeededOnlyForLongFiles(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, err := read(strings.NewReader(plainHeader+plainRow), Options{}, 2)
	require.NoError(t, err)
	_, err = read(strings.NewReader(plainHeader+plainRow+plainRow), Options{}, 2)
	assert.ErrorContains(t, err, "set TMPDIR")
}

func TestPublishedLayouts(t *testing.T) {
	cells := strings.NewReplacer("PLAT", "40.5", "PLON", "-73.25", "DLAT", "40.75", "DLON", "-73.5",
		"START", "2014-03-25 13:05:00", "END", "2014-03-25 13:20:00")
	for name, tc := range map[string]struct {
		header, row string
		without     func(*Trip)
	}{
		"yellow 2009": {
			header: "vendor_name,Trip_Pickup_DateTime,Trip_Dropoff_DateTime,Start_Lon,Start_Lat,End_Lon,End_Lat,Fare_Amt,Total_Amt",
			row:    "VTS,START,END,PLON,PLAT,DLON,DLAT,12.5,15",
		},
		"yellow 2014": {
			header: "vendor_id, pickup_datetime, dropoff_datetime, pickup_longitude, pickup_latitude, dropoff_longitude, dropoff_latitude, fare_amount\n",
			row:    "CMT,START,END,PLON,PLAT,DLON,DLAT,12.5",
		},
		"yellow 2015": {
			header: "tpep_pickup_datetime,tpep_dropoff_datetime,pickup_longitude,pickup_latitude,dropoff_longitude,dropoff_latitude,total_amount,fare_amount",
			row:    "START,END,PLON,PLAT,DLON,DLAT,15,12.5",
		},
		"green": {
			header: "lpep_pickup_datetime,Lpep_dropoff_datetime,Pickup_longitude,Pickup_latitude,Dropoff_longitude,Dropoff_latitude,Fare_amount,Trip_type ",
			row:    "START,END,PLON,PLAT,DLON,DLAT,12.5,1,,",
		},
		"FOIL": {
			header:  "medallion, pickup_datetime, dropoff_datetime, trip_time_in_secs, pickup_longitude, pickup_latitude, dropoff_longitude, dropoff_latitude",
			row:     "AB12,START,END,900,PLON,PLAT,DLON,DLAT",
			without: func(t *Trip) { t.Fare = 0 },
		},
		"Kaggle": {
			header:  "key,fare_amount,pickup_datetime,pickup_longitude,pickup_latitude,dropoff_longitude,dropoff_latitude",
			row:     "k,12.5,START UTC,PLON,PLAT,DLON,DLAT",
			without: func(t *Trip) { t.Duration = 0 },
		},
		"Chicago": {
			header: "Trip Start Timestamp,Trip End Timestamp,Pickup Census Tract,Fare,Trip Total,Pickup Centroid Latitude,Pickup Centroid Longitude," +
				"Pickup Centroid Location,Dropoff Centroid Latitude,Dropoff Centroid Longitude",
			row: "03/25/2014 01:05:00 PM,03/25/2014 01:20:00 PM,,$12.50,$15.00,PLAT,PLON,POINT (PLON PLAT),DLAT,DLON",
		},
		"Washington": {
			header: "FAREAMOUNT|TOTALAMOUNT|ORIGIN_BLOCK_LATITUDE|ORIGIN_BLOCK_LONGITUDE|DESTINATION_BLOCK_LAT|DESTINATION_BLOCK_LONG|ORIGINDATETIME_TR|DESTINATIONDATETIME_TR",
			row:    "12.5|15|PLAT|PLON|DLAT|DLON|03/25/2014 13:05|03/25/2014 13:20",
		},
		"Divvy": {
			header:  "started_at,ended_at,start_station_id,start_lat,start_lng,end_lat,end_lng",
			row:     "START,END,7,PLAT,PLON,DLAT,DLON",
			without: func(t *Trip) { t.Fare = 0 },
		},
		"Citi Bike": {
			header:  `"starttime","stoptime","start station latitude","start station longitude","end station latitude","end station longitude"`,
			row:     `"START","END","PLAT","PLON","DLAT","DLON"`,
			without: func(t *Trip) { t.Fare = 0 },
		},
		"date apart from time": {
			header: "Date,Start time,End time,From lat (°),From lon (°),To lat (°),To lon (°),Fare [$]",
			row:    "25/03/2014,13:05,13:20,PLAT,PLON,DLAT,DLON,12.5",
		},
		"date beside a whole timestamp": {
			header: "pickup_date," + strings.TrimSpace(plainHeader),
			row:    "2014-03-25," + plainRow,
		},
		"coordinates only": {
			header:  "lat_from,lon_from,lat_to,lon_to",
			row:     points,
			without: func(t *Trip) { t.Start, t.Duration, t.Fare = time.Time{}, 0, 0 },
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := plainTrip(2 + strings.Count(tc.header, "\n"))
			if tc.without != nil {
				tc.without(&want)
			}
			assert.Equal(t, []Trip{want}, mustRead(t, tc.header+"\n"+cells.Replace(tc.row), Options{}).Trips)
		})
	}
}

func TestSpreadsheetForms(t *testing.T) {
	const plain = plainHeader + plainRow
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	require.NoError(t, err)
	european := strings.NewReplacer(",", ";", ".", ",", "2014-03-25", "25.03.2014").Replace(plain)

	for name, tc := range map[string]struct {
		text string
		line int
	}{
		"byte-order mark":    {"\ufeff" + plain, 2},
		"UTF-16 with tabs":   {utf16, 2},
		"CRLF":               {strings.ReplaceAll(plain, "\n", "\r\n"), 2},
		"CR":                 {strings.ReplaceAll(plain, "\n", "\r"), 2},
		"decimal commas":     {european, 2},
		"separator hint":     {"sep=;\n" + european, 3},
		"title rows":         {"Trips, \"March\", 2014;;;\n;;;\n\n" + european, 5},
		"trailing fields":    {strings.ReplaceAll(european, "\n", ";;;\n"), 2},
		"blank rows":         {plainHeader + "\n, ,,\n" + plainRow + ",,,,,,\n  \n", 4},
		"wrapped header":     {strings.Replace(plain, "pickup_lat", "\"Pickup\nlatitude\"", 1), 3},
		"quoted commas":      {plainHeader + `"40,5", "-73,25","40,75","-73,5",2014-03-25 13:05,2014-03-25 13:20,"12,50 €"`, 2},
		"formatted negative": {strings.NewReplacer("-73.25", "(73.25)", "-73.5", "73.5-").Replace(plain), 2},
		"typographic minus":  {strings.ReplaceAll(plain, "-73", "−73"), 2},
	} {
		t.Run(name, func(t *testing.T) {
			f, err := Read(iotest.OneByteReader(strings.NewReader(tc.text)), Options{})
			require.NoError(t, err)
			assert.Equal(t, []Trip{plainTrip(tc.line)}, contentOf(t, f).Trips)
			assert.Equal(t, 1, f.Rows)
		})
	}
}

func TestUnusableRows(t *testing.T) {
	for row, cause := range map[string]string{
		",-73,40,-73,2014-03-25":       "pickup coordinate is missing",
		"40,-73":                       "dropoff coordinate is missing",
		"0.0,-73,0,0,2014-03-25":       "pickup coordinate is zero",
		"40,-73,40,0,2014-03-25":       "dropoff coordinate is zero",
		"NaN,-73,40,-73,2014-03-25":    "pickup coordinate is not a number",
		"40,-73,40.754.093,-73":        "dropoff coordinate is not a number",
		"90.1,-73,40,-73,2014-03-25":   "pickup coordinate is out of range",
		"40,-73,40,-740,2014-03-25":    "dropoff coordinate is out of range",
		points + ",":                   "pickup time is missing",
		points + ",2014-02-30 10:00":   "pickup time is unreadable",
		points + ",2014-03-25,,12,50":  "row has more fields than the header",
		points + `,2014-03-25,,12"`:    "row has a stray quote",
		strings.TrimSpace(plainHeader): "row repeats the header",
	} {
		t.Run(cause, func(t *testing.T) {
			f := mustRead(t, plainHeader+row+"\n"+plainRow, Options{})
			assert.Equal(t, []Skip{{cause, 1, []int{2}}}, f.Skips)
			assert.Equal(t, []Trip{plainTrip(3)}, f.Trips)
			assert.Equal(t, 2, f.Rows)
		})
	}
}

func TestOddRowsAreKept(t *testing.T) {
	f := mustRead(t, plainHeader+
		"40.5,-73.25,40.5,-73.25,2014-03-25 13:05,,-3\n"+
		"40.5,-73.25,40.5,-73.25,2014-03-25 13:05,2014-03-25 13:00,n/a\n"+
		"40.5,-73.25,40.5,-73.25,2014-03-25 13:05\n", Options{})
	require.Len(t, f.Trips, 3)
	plain := plainTrip(0)
	for i, trip := range f.Trips {
		assert.Equal(t, Trip{Line: i + 2, Pickup: plain.Pickup, Dropoff: plain.Pickup, Start: plain.Start}, trip)
	}
}

func TestSkipKeepsTheLowestLines(t *testing.T) {
	var f File
	for _, line := range []int{9, 4, 8, 7, 6, 12, 2} {
		f.Skip("outside", line)
	}
	f.Skip("late", 3)
	assert.Equal(t, []Skip{{"outside", 7, []int{2, 4, 6, 7, 8}}, {"late", 1, []int{3}}}, f.Skips)
	assert.Equal(t, 8, f.Skipped())
}

func TestColumnOverrides(t *testing.T) {
	f := mustRead(t, "Fahrten\nBreite A,Länge A,end_lat,end_lon,fare,Preis (€),Preis ($),time\n"+points+",1,12.5,14,soon", Options{
		Columns: map[string]string{"pickup-latitude": "breite_a", "pickup-longitude": "LÄNGE A", "fare": "Preis (€)", "pickup-time": ""},
	})
	want := plainTrip(3)
	want.Start, want.Duration = time.Time{}, 0
	assert.Equal(t, []Trip{want}, f.Trips)
	assert.Equal(t, map[string]string{
		"pickup-latitude": "Breite A", "pickup-longitude": "Länge A",
		"dropoff-latitude": "end_lat", "dropoff-longitude": "end_lon", "fare": "Preis (€)",
	}, f.Columns)
}

func TestRefusals(t *testing.T) {
	column := func(role, header string) Options { return Options{Columns: map[string]string{role: header}} }
	for _, tc := range []struct {
		text string
		opts Options
		want string
	}{
		{"\ufeff \n", Options{}, "the file is empty"},
		{"PAR1\x15\xfe,\x00\xff", Options{}, "must be CSV text"},
		{"tpep_pickup_datetime,PULocationID,DOLocationID\n", Options{}, "no coordinates, only zones (PULocationID)"},
		{"Title\nstart_lat;start_lon;y;x\n", Options{}, "no column for dropoff-latitude, dropoff-longitude among [start_lat, start_lon, y, x]"},
		{"start_lat," + plainHeader, Options{}, `"start_lat" and "pickup_lat" could both be the pickup-latitude`},
		{plainHeader, column("tip", "fare"), `"tip" is not a role`},
		{plainHeader, column("fare", "price"), `--column fare: there is no column "price"`},
		{plainHeader, column("dropoff-latitude", "pickup_lat"), "cannot be both the pickup-latitude and the dropoff-latitude"},
		{plainHeader, Options{DateOrder: "ydm"}, `"ydm" is not dmy, mdy or ymd`},
		{plainHeader + `"` + plainRow + plainRow, Options{}, "line 2: a quote is not closed"},
		{plainHeader + plainRow + "start_lon,start_lat,end_lon,end_lat\n", Options{}, "line 3: a second header"},
		{plainHeader + plainRow + strings.Repeat("x", 2*maxRowBytes), Options{}, "the row after line 2 is longer than the limit of 1 MiB"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := Read(strings.NewReader(tc.text), tc.opts)
			assert.ErrorContains(t, err, tc.want)
		})
	}
}

func TestLineLimit(t *testing.T) {
	rows, err := openTable(strings.NewReader(plainHeader+plainRow+plainRow), nil)
	require.NoError(t, err)
	rows.maxLines = 2
	_, err = rows.next()
	require.NoError(t, err)
	_, err = rows.next()
	assert.ErrorContains(t, err, "limit of 2 lines")
}

func TestReadFailureIsReported(t *testing.T) {
	broken := errors.New("disk failed")
	for _, rows := range []int{0, bufferBytes / 10} {
		_, err := Read(io.MultiReader(strings.NewReader(plainHeader+strings.Repeat(plainRow, rows)), iotest.ErrReader(broken)), Options{})
		assert.ErrorIs(t, err, broken)
	}
}

func BenchmarkRead(b *testing.B) {
	const (
		rows   = 100_000
		header = "VendorID,tpep_pickup_datetime,tpep_dropoff_datetime,passenger_count,trip_distance,pickup_longitude,pickup_latitude,RateCodeID," +
			"store_and_fwd_flag,dropoff_longitude,dropoff_latitude,payment_type,fare_amount,extra,mta_tax,tip_amount,tolls_amount,improvement_surcharge,total_amount\r\n"
		row = "1,2015-03-25 13:05:00,2015-03-25 13:20:00,1,2.50,-73.912345678901234,40.712345678901234,1,N,-73.987654321098765,40.787654321098765,1,12.5,0,0.5,2,0,0.3,15.3\r\n"
	)
	text := header + strings.Repeat(row, rows)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		f, err := Read(strings.NewReader(text), Options{})
		require.NoError(b, err)
		require.Equal(b, rows, f.Rows-f.Skipped())
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}
