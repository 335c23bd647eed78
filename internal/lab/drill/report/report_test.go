package report

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/internal/testkit/testbrowser"
)

const hostile = `<img src=x onerror="document.title='owned'"></td><script>document.title='owned'</script>`

// twoCabs is a drill in which a rider with a hostile name gets two cabs in one city.
func twoCabs() *history.History {
	cut := plan.Step{Do: plan.Cut, From: "india", To: "europe", For: 4 * time.Second}
	h := &history.History{
		Format: history.Format, Regions: []string{"india", "europe"}, Owners: map[string]string{"bom": "india"}, Stopped: 10 * time.Second,
		Plan:   plan.Plan{Name: "monsoon", About: hostile, City: "bom", Timeline: []plan.Step{cut}, Expect: plan.Expect{HealWithin: 5 * time.Second}},
		Events: []history.Event{{Step: cut, Start: 2 * time.Second, End: 6 * time.Second, TookHold: true, Evidence: "india could not reach europe"}},
	}
	for n := range 10 {
		status := history.Status{Owners: h.Owners}
		if n > 2 && n < 8 {
			status.Unreachable, status.Lag = []string{"europe"}, time.Duration(n-2)*time.Second
		}
		h.Samples = append(h.Samples, history.Sample{At: time.Duration(n) * time.Second, Regions: map[string]history.Status{"india": status, "europe": {Owners: h.Owners}}})
	}
	add := func(second int, c history.Call) {
		c.N, c.City, c.Rider, c.Start = len(h.Calls)+1, "bom", hostile, time.Duration(second)*time.Second
		c.End = c.Start + time.Duration(10*second)*time.Millisecond
		h.Calls = append(h.Calls, c)
	}
	var cabs []history.Booking
	for n := range 2 {
		b := history.Booking{ID: fmt.Sprint("bom-", n), Rider: hostile, Key: fmt.Sprint(n), City: "bom", State: history.Assigned, Driver: fmt.Sprint("driver-", n)}
		add(1+n, history.Call{Op: history.Book, Key: b.Key, Region: "india", Outcome: history.OK, Booking: &b})
		add(4, history.Call{Op: history.Get, Region: "india", Outcome: history.OK, Booking: &b})
		cabs = append(cabs, b)
	}
	add(5, history.Call{Op: history.Book, Region: "europe", Outcome: history.Refused, Reason: "OWNER_UNREACHABLE"})
	add(5, history.Call{Op: history.Book, Region: "europe", Outcome: history.Unknown, Manner: history.HungUp})
	h.Stored = map[string][]history.Booking{"india": cabs, "europe": cabs}
	h.Conflicts = []history.Conflict{{At: 7 * time.Second, Rule: "RIDER", Outcome: "CANCELLED", Explanation: "It was booked first.", Region: "india", Winner: cabs[0], Loser: cabs[1]}}
	return h
}

func TestRegionsAreSummedUpFromTheCalls(t *testing.T) {
	assert.Equal(t, []Region{
		{Name: "india", Calls: 2, SuccessRate: 1, P50Ms: 10, P99Ms: 20, MaxLagSeconds: 5},
		{Name: "europe", Calls: 1, RejectRate: 1},
	}, New(twoCabs()).Regions)
}

func TestAStoryHasItsBookingsCallsOnceAndInOrder(t *testing.T) {
	h := twoCabs()
	cabs := h.Stored["india"]
	h.Conflicts = []history.Conflict{
		{Rule: "RIDER", Region: "india", Winner: cabs[1], Loser: cabs[0]},
		{Rule: "FORK", Region: "india", Winner: cabs[1], Loser: cabs[1]},
	}
	assert.Equal(t, []Story{
		{h.Conflicts[0], hostile + " had two bookings", []history.Call{h.Calls[0], h.Calls[2]}, cabs},
		{h.Conflicts[1], "The ride of " + hostile + " was written on both sides", h.Calls[2:3], cabs[1:]},
	}, New(h).Stories)
}

func TestASavedHistoryGivesTheSameReport(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, New(twoCabs()).Save(dir))
	saved, err := os.ReadFile(filepath.Join(dir, JSONFile))
	require.NoError(t, err)
	h, err := history.Load(filepath.Join(dir, HistoryFile))
	require.NoError(t, err)
	again := New(h)
	again.Dir = dir
	judged, err := json.Marshal(again)
	require.NoError(t, err)
	assert.JSONEq(t, string(saved), string(judged))

	_, err = history.Load(filepath.Join(dir, JSONFile))
	assert.ErrorContains(t, err, "is not a drill's history")
}

func TestTheSummaryExplainsAFailure(t *testing.T) {
	var text strings.Builder
	New(twoCabs()).Text(func(format string, args ...any) { _, _ = fmt.Fprintf(&text, format+"\n", args...) })
	assert.Regexp(t, `P4\tFAIL\t(?s:.*)P4 is broken: .* had two cabs, bom-0 and bom-1, .*\n  #1, (?s:.*)monsoon: FAIL`, text.String())
}

func TestEveryExcusedLapseIsInTheSummary(t *testing.T) {
	h := twoCabs()
	h.Events = append(h.Events, history.Event{Step: plan.Step{Do: plan.Failover, To: "europe"}, Start: time.Second, End: time.Second, TookHold: true})
	var text strings.Builder
	New(h).Text(func(format string, args ...any) { _, _ = fmt.Fprintf(&text, format+"\n", args...) })
	assert.Regexp(t, `P4 lapsed, as it may: .* had two cabs, .*, while two regions served bom(?s:.*) and 1 excused lapses`, text.String())
}

func TestThePageInABrowser(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, New(twoCabs()).Save(dir))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()

	tab := testbrowser.Start(t)
	require.NoError(t, chromedp.Do(tab, chromedp.Navigate(server.URL+"/"+HTMLFile)))
	got, err := chromedp.Run(tab, chromedp.Evaluate[map[string]any](`(() => {
		const all = query => [...document.querySelectorAll(query)], text = query => all(query)[0].innerText
		const shade = all('#timeline .shade')[0].getBoundingClientRect()
		const tick = x => all('#timeline text').find(label => {
			const box = label.getBoundingClientRect()
			return Math.abs(box.x + box.width / 2 - x) < 2
		})?.textContent
		return {
			title: document.title, verdict: text('#verdict'), heal: text('#heal'),
			promises: all('.promise .badge').map(badge => badge.innerText).join(' '),
			shaded: tick(shade.left) + ' to ' + tick(shade.right),
			charts: all('svg').filter(svg => svg.querySelector('.shade') && svg.querySelector('rect:not(.shade), path').getBBox().width > 0).length,
			violator: text('#P4 .calls td:nth-child(3)'), story: text('.story summary'),
			injected: all('img, script').length, loaded: performance.getEntriesByType('resource').length,
			overflows: document.documentElement.scrollWidth > innerWidth,
		}
	})()`))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"title": "FAIL: monsoon · onecab drill", "verdict": "FAIL", "heal": "2.0 s",
		"promises": "PASS PASS PASS FAIL UNCHECKED PASS INCONCLUSIVE",
		"shaded":   "2 s to 6 s", "charts": 5.0,
		"violator": hostile, "story": "7.00 s " + hostile + " had two bookings cancelled",
		"injected": 0.0, "loaded": 0.0, "overflows": false,
	}, got)
}
