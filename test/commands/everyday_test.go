package commands_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestEverydayCommandsThroughACut(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{})
	run := func(args ...string) (r tc.Reply) {
		c.RunJSON(&r.Body, args...)
		return r
	}
	book := []string{"book", "--rider", "rider \u202e", "--pickup", "19.076,72.878", "--dropoff", "19.1,72.87"}
	id := fmt.Sprint(run(book...).Get("booking", "id"))
	require.Contains(t, c.Run("get", id).Stdout, `"rider \u202e"`, "users' text must not act on the terminal")
	require.Equal(t, 1.0, run("status").Get("regions", tc.India, "activeBookings"))

	unasked := c.Run("link", "cut", tc.India, tc.Europe)
	require.Equal(t, 1, unasked.Status)
	require.Contains(t, unasked.Stderr, "--yes")
	require.NotContains(t, c.Run("link", "list").Stdout, "cut")

	c.AwaitAgreement()
	require.Equal(t, true, run("link", "cut", tc.India, tc.Europe, "--for", "10m", "--yes").Get("noticed"))
	require.Equal(t, true, run("link", "list").Get("links", 0, "cut"))
	require.Equal(t, true, run("get", id, "--region", tc.Europe).Get("stale"))
	refused := c.Run("cancel", id, "--region", tc.Europe, "--output", "json")
	var failure tc.Reply
	require.NoError(t, json.Unmarshal([]byte(refused.Stdout), &failure.Body))
	require.Equal(t, []any{1, "OWNER_UNREACHABLE"}, []any{refused.Status, failure.Get("error", "reason")})
	require.Equal(t, true, run("link", "restore", tc.Europe, tc.India).Get("noticed"))
	require.Equal(t, "CANCEL_REASON_OPERATOR", run("cancel", id, "--region", tc.Europe, "--reason", "operator").Get("booking", "cancelReason"))

	c.Node(tc.India).Stop()
	require.Equal(t, []any{tc.India}, run("status").Get("unreachable"))
	require.Equal(t, "lon", run("book", "--rider", "other", "--pickup", "51.5,-0.1", "--dropoff", "51.5,0").Get("booking", "cityId"))

	for want, args := range map[string][]string{
		"LATITUDE,LONGITUDE":  {"book", "--rider", "r", "--pickup", "19.076", "--dropoff", "1,1"},
		"at most 0 decimals":  {"book", "--rider", "r", "--fare", "1.5JPY"},
		"BOOKING_NOT_FOUND":   {"get", "nonsense"},
		"usage: onecab get":   {"get"},
		"there is no region":  {"link", "restore", tc.Europe, "moon"},
		"two different":       {"link", "restore", tc.Europe, tc.Europe},
		"unknown command":     {"link", "snip"},
		"must be text or":     {"status", "--output", "xml"},
		"no such file or dir": {"simulate", "missing.csv"},
	} {
		out := c.Run(args...)
		require.Equal(t, 1, out.Status, want)
		require.Contains(t, out.Stderr, want)
	}
}

func TestSimulateBooksASpreadsheetOfTrips(t *testing.T) {
	c := tc.Start(t, tc.Options{})
	var file strings.Builder
	file.WriteString("\ufeffTrips of June;;;;;;\r\n\r\nStart Time;Pickup Lat;Pickup Lon;Dropoff Lat;Dropoff Lon;Fare;\r\n")
	for i := range 300 {
		from, to := tc.Place([]string{"nyc", "lon"}[i%2], float64(i%50*100)), tc.Place("nyc", 90_000)
		row := fmt.Sprintf("%f;%f;%f;%f;%d.50;\r\n", from.GetLatitude(), from.GetLongitude(), to.GetLatitude(), to.GetLongitude(), i)
		fmt.Fprintf(&file, "25.06.2015 10:%02d;%s", i%60, strings.ReplaceAll(row, ".", ","))
	}
	file.WriteString("25.06.2015 11:00;0;0;40,7;-74;5;\r\n;;;;;;\r\n25.06.2015 11:00;41,88;-87,63;41,9;-87,6;5;\r\n")
	path := filepath.Join(t.TempDir(), "trips.csv")
	require.NoError(t, os.WriteFile(path, []byte(file.String()), 0o600))

	bystander := c.In(tc.America).Book("nyc", "a real rider", "key")
	for _, speed := range []string{"0", "3600"} { // the second run also shows that riders and keys are fresh
		var r tc.Reply
		c.RunJSON(&r.Body, "simulate", path, "--speed", speed)
		require.Equal(t, []any{302.0, 2.0, 300.0, 300.0, 0.0}, []any{r.Get("rows"), r.Get("skipped"), r.Get("booked"), r.Get("completed"), r.Get("duplicates")}, r.Body)
		require.Contains(t, r.Get("skips"), map[string]any{"cause": "pickup is outside every city", "count": 1.0, "firstLines": []any{306.0}})
	}
	require.Empty(t, c.In(tc.America).Get(bystander.GetId()).GetDriverId(), "simulated drivers take no real ride")
}
