package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	intents  = "/v1/payment_intents"
	holdForm = "amount=2000&currency=usd&payment_method=pm_card_visa&confirm=true&capture_method=manual&metadata[booking_id]=b"
)

func open(t testing.TB, path string) *Sandbox {
	s, err := New(Options{Path: path, Now: func() time.Time { return time.Unix(1000, 0) }})
	require.NoError(t, err)
	return s
}

func send(s *Sandbox, method, target, key, form string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, strings.NewReader(form)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Idempotency-Key", key)
	s.ServeHTTP(w, r)
	return w
}

func create(s *Sandbox, key, form string) *httptest.ResponseRecorder {
	return send(s, http.MethodPost, intents, key, form)
}

// list returns the booking IDs on a page, and "…" if there are more.
func list(t *testing.T, s *Sandbox, query string) string {
	w := send(s, http.MethodGet, intents+"?"+query, "", "")
	require.Equal(t, http.StatusOK, w.Code, w.Body)
	var page wireList
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &page))
	require.NotNil(t, page.Data)
	var ids []string
	for _, intent := range page.Data {
		ids = append(ids, intent.Metadata["booking_id"])
	}
	if page.HasMore {
		ids = append(ids, "…")
	}
	return strings.Join(ids, " ")
}

func TestList(t *testing.T) {
	s := open(t, "")
	for i := range 12 { // two a second, and the customers take turns
		create(s, "", fmt.Sprintf("%s%d&customer=cus_%d", holdForm, i, i%2))
		s.Advance(time.Duration(i%2) * time.Second)
	}
	b3 := s.Intents()[3].ID
	for query, want := range map[string]string{
		"":                                      "b11 b10 b9 b8 b7 b6 b5 b4 b3 b2 …",
		"limit=3&starting_after=" + b3:          "b2 b1 b0",
		"limit=2&starting_after=" + b3:          "b2 b1 …",
		"customer=cus_0&starting_after=" + b3:   "b2 b0",
		"customer=cus_1&limit=2":                "b11 b9 …",
		"customer=cus_2":                        "",
		"created=1002":                          "b5 b4",
		"created[gte]=1001&created[lt]=1003":    "b5 b4 b3 b2",
		"created[gt]=1001&created[lte]=1003":    "b7 b6 b5 b4",
		"created[gt]=1003&created[lt]=1001":     "",
		"created[gt]=1002&starting_after=" + b3: "",
	} {
		require.Equal(t, want, list(t, s, query), query)
	}
}

func TestListSurvivesAClockThatStepsBack(t *testing.T) {
	s := open(t, "")
	create(s, "", holdForm+"0")
	s.Advance(-time.Minute)
	create(s, "", holdForm+"1")
	require.Equal(t, "b1 b0", list(t, s, "created[gte]=1000"))
}

func filled(t testing.TB) *Sandbox {
	s := open(t, "")
	for i := range int64(100_000) {
		id := fmt.Sprint(i)
		s.ledger.put(&Intent{ID: id, BookingID: id, Status: Captured, Created: time.Unix(i, 0)})
	}
	return s
}

func TestPageOfALargeLedger(t *testing.T) {
	page := strings.Fields(list(t, filled(t), "limit=500&starting_after=50000"))
	require.Equal(t, []string{"49900", "…"}, page[99:])
}

func BenchmarkPageOfALargeLedger(b *testing.B) {
	s := filled(b)
	for b.Loop() {
		send(s, http.MethodGet, intents+"?limit=100&starting_after=50000&created[gte]=10", "", "")
	}
}

func TestBadRequestsChangeNothing(t *testing.T) {
	s := open(t, "")
	for _, c := range []struct {
		method, target, key, form string
		status                    int
		mention                   string
	}{
		{"GET", intents + "?limit=0", "", "", 400, "limit"},
		{"GET", intents + "?created[gt]=soon", "", "", 400, "parameter_invalid_integer"},
		{"GET", intents + "?starting_after=pi_1", "", "", 400, "resource_missing"},
		{"GET", intents + "?ending_before=pi_1", "", "", 400, "parameter_unknown"},
		{"GET", intents + "/pi_1", "", "", 404, "resource_missing"},
		{"GET", "/v1/charges", "", "", 404, "invalid_request_error"},
		{"POST", intents, "", "", 400, "parameter_missing"},
		{"POST", intents, "", "amount=%", 400, "cannot be read"},
		{"POST", intents, "", holdForm + strings.Repeat("b", maxRequestBytes), 400, "cannot be read"},
		{"POST", intents, "", "amount=150&currency=isk&payment_method=pm_card_visa", 400, "multiple of 100"},
		{"POST", intents, strings.Repeat("k", 256), holdForm, 400, "255"},
	} {
		w := send(s, c.method, c.target, c.key, c.form)
		require.Equal(t, c.status, w.Code, c.mention)
		require.Contains(t, w.Body.String(), c.mention)
	}
	require.Empty(t, s.Intents())
}

func TestIntentsThatWait(t *testing.T) {
	s := open(t, "")
	create(s, "", "amount=2000&currency=usd&payment_method="+CardVisa)
	create(s, "", "amount=2000&currency=usd&confirm=true&payment_method="+CardAuthenticationRequired)
	require.Equal(t, Unconfirmed, s.Intents()[0].Status)
	require.Equal(t, Unauthenticated, s.Intents()[1].Status)
}

func TestLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := New(Options{Latency: time.Second})
		require.NoError(t, err)
		began := time.Now()
		create(s, "", holdForm)
		require.Equal(t, time.Second, time.Since(began))
	})
}

func TestJournalRestoresIntentsAndKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	s := open(t, path)
	first := create(s, "b", holdForm)
	send(s, http.MethodPost, intents+"/"+s.Intents()[0].ID+"/capture", "b/capture", "")
	s.SetFaults(func(Call) Fault { return Fault{FailAfter: true} })
	create(s, "failed", holdForm)
	require.NoError(t, s.Close())

	restarted := open(t, path)
	require.Equal(t, s.Intents(), restarted.Intents())
	require.EqualValues(t, 2000, restarted.Intents()[0].AmountReceived)
	replay := create(restarted, "b", holdForm)
	require.Equal(t, first.Body, replay.Body)
	require.Equal(t, "true", replay.Header().Get("Idempotent-Replayed"))
	require.Equal(t, http.StatusBadRequest, create(restarted, "b", holdForm+"2").Code)
	require.Equal(t, http.StatusInternalServerError, create(restarted, "failed", holdForm).Code)

	require.NoError(t, restarted.Close())
	require.Equal(t, http.StatusServiceUnavailable, create(restarted, "late", holdForm).Code)
	require.Len(t, restarted.Intents(), 2, "what cannot be journalled does not happen")
}

func TestJournalKeepsAKeysLatestUse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	s := open(t, path)
	create(s, "b", holdForm)
	s.Advance(KeyLifetime)
	second := create(s, "b", holdForm)
	require.NoError(t, s.Close())

	s = open(t, path)
	s.Advance(KeyLifetime)
	require.Equal(t, second.Body, create(s, "b", holdForm).Body)
	require.NoError(t, s.Close())
}

func TestJournalDropsATornLineButRefusesABadOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	require.NoError(t, os.WriteFile(path, []byte(`{"Intent":{"ID":"`+strings.Repeat("x", 5000)), 0o600))
	for held := range 3 {
		s := open(t, path)
		require.Len(t, s.Intents(), held)
		create(s, "", holdForm)
		require.NoError(t, s.Close())
	}

	require.NoError(t, os.WriteFile(path, []byte("{}\nnonsense\n"), 0o600))
	_, err := New(Options{Path: path})
	require.ErrorContains(t, err, "line 2")
}
