package booking_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

const route = `"pickup": {"latitude": 19.076, "longitude": 72.878}, "dropoff": {"latitude": 0, "longitude": 0}`

func TestAWholeRideOverHTTP(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Env: tc.Patient()})
	call := func(request, body string, headers ...string) tc.Reply {
		r := c.HTTP(tc.America, request, body, headers...)
		require.Equal(t, http.StatusOK, r.Status, r.Body)
		return r
	}
	booked := call("POST /v1/bookings", `{"riderId": "<b>é</b>", `+route+`}`, "Idempotency-Key", `"a \"key\""`)
	require.Equal(t, false, booked.Get("replayed"))
	require.Equal(t, true, call("POST /v1/bookings", `{"riderId": "<b>é</b>", "idempotencyKey": "a \"key\"", `+route+`}`).Get("replayed"))
	require.Equal(t, true, call("POST /v1/bookings", `{"riderId": "<b>é</b>", `+route+`}`, "Idempotency-Key", `a "key"`).Get("replayed"))
	path := fmt.Sprint("/v1/bookings/", booked.Get("booking", "id"))

	const driver = "fleet/7:a b%41?"
	driverPath := "/v1/drivers/" + strings.ReplaceAll(url.PathEscape(driver), ":", "%3A")
	_, _, body := c.Open(tc.America, "GET "+driverPath+":watch?cityId=bom", "")
	call("POST "+driverPath+":heartbeat", `{"cityId": "bom", "location": {"latitude": 19.076, "longitude": 72.878}}`)
	var news tc.Reply
	for stream := json.NewDecoder(body); news.Get("result", "offer") == nil; {
		require.NoError(t, stream.Decode(&news.Body))
	}
	call("POST "+path+":accept", fmt.Sprintf(`{"driverId": %q, "offerId": %q}`, driver, news.Get("result", "offer", "id")))
	for _, step := range []string{":arrive", ":start"} {
		call("POST "+path+step, fmt.Sprintf(`{"driverId": %q}`, driver))
	}
	call("POST "+path+":complete", fmt.Sprintf(`{"driverId": %q, "finalFare": {"currencyCode": "inr", "amountMinor": 35000}}`, driver))

	b := tc.Reply{Body: call("GET /v1/bookings?driverId="+url.QueryEscape(driver), "").Get("bookings", 0)}
	require.Equal(t, []any{"BOOKING_STATE_COMPLETED", driver, "INR", 6.0}, []any{b.Get("state"), b.Get("driverId"), b.Get("finalFare", "currencyCode"), b.Get("revision")})
	require.Equal(t, b.Body, call("GET "+path, "").Get("booking"))
	require.Equal(t, tc.Europe, call("GET /v1/cities:resolve?point.latitude=51.5&point.longitude=0", "").Get("cities", 0, "ownerRegion"))
	require.Len(t, call("GET /v1/cities", "").Get("cities"), 3)
	require.Equal(t, "SERVING", call("GET /healthz", "", "Authorization", "").Get("status"))
}

func TestHTTPErrorsFollowTheContract(t *testing.T) {
	c, in := mumbai(t)
	taken := "/v1/bookings/" + in.Book("bom", "busy", "key").GetId()
	const book = "POST /v1/bookings"
	for _, want := range []struct {
		request, body string
		headers       []string
		status        int
		reason, field string
	}{
		{book, `{"riderId": "r", ` + route + `}`, nil, 400, "INVALID_REQUEST", "idempotencyKey"},
		{book, `{"riderId": "r", "idempotencyKey": "a", ` + route + `}`, []string{"Idempotency-Key", "b"}, 400, "INVALID_REQUEST", "idempotencyKey"},
		{book, `{"riderId": "r", ` + route + `}`, []string{"Idempotency-Key", "clé"}, 400, "INVALID_REQUEST", "idempotencyKey"},
		{book, `{"riderID": "r"}`, nil, 400, "INVALID_REQUEST", "riderID"},
		{book, `{"pickup": {"latitude": "north"}}`, nil, 400, "INVALID_REQUEST", "latitude"},
		{book, `{"onPartition": "WAIT"}`, nil, 400, "INVALID_REQUEST", "onPartition"},
		{book, `{"riderId": "r"} {"riderId": "s"}`, nil, 400, "INVALID_REQUEST", "body"},
		{book, `{"riderId": `, nil, 400, "INVALID_REQUEST", "body"},
		{book, `{"riderId": "` + strings.Repeat("x", 1<<20) + `"}`, nil, 400, "INVALID_REQUEST", "body"},
		{book, `{"riderId": "r", "idempotencyKey": "k", "pickup": {"latitude": "NaN", "longitude": 1}, "dropoff": {"latitude": 1, "longitude": 1}}`, nil, 400, "INVALID_REQUEST", "pickup.latitude"},
		{book, `{"riderId": "r", "idempotencyKey": "k", "pickup": {"latitude": 1, "longitude": 1}, "dropoff": {"latitude": 1, "longitude": 1}}`, nil, 400, "OUTSIDE_SERVICE_AREA", ""},
		{book, `{"riderId": "busy", "idempotencyKey": "key", ` + route + `}`, nil, 422, "IDEMPOTENCY_KEY_REUSED", ""},
		{book, `{"riderId": "busy", "idempotencyKey": "new", ` + route + `}`, nil, 409, "RIDER_HAS_ACTIVE_BOOKING", ""},
		{"POST " + taken + ":accept", `{"driverId": "d", "offerId": "o"}`, nil, 409, "OFFER_NOT_CURRENT", ""},
		{"POST " + taken + ":arrive", `{"driverId": "d"}`, nil, 409, "INVALID_TRANSITION", ""},
		{"POST " + taken + ":cancel", `{"reason": "CANCEL_REASON_DUPLICATE"}`, nil, 400, "INVALID_REQUEST", "reason"},
		{"GET /v1/bookings?rider=busy", "", nil, 400, "INVALID_REQUEST", "rider"},
		{"GET /v1/bookings?pageSize=many", "", nil, 400, "INVALID_REQUEST", "page_size"},
		{"GET /v1/bookings/%ff", "", nil, 400, "INVALID_REQUEST", "url"},
		{"GET /v1/bookings/nonsense", "", nil, 404, "BOOKING_NOT_FOUND", ""},
		{"GET /v1/bookings/bom-00000000000000000000000000", "", nil, 404, "BOOKING_NOT_FOUND", ""},
		{"GET /v1/bookings/bom-00000000000000000000000000:watch", "", nil, 404, "BOOKING_NOT_FOUND", ""},
		{"GET /v2/anything", "", nil, 404, "NOT_FOUND", ""},
		{"GET /v1/cities", "", []string{"Authorization", ""}, 401, "UNAUTHENTICATED", ""},
		{"GET " + taken + ":watch", "", []string{"Authorization", "Bearer forged"}, 401, "UNAUTHENTICATED", ""},
		{"GET /v1/admin/status", "", nil, 403, "PERMISSION_DENIED", ""},
	} {
		r := c.HTTP(tc.India, want.request, want.body, want.headers...)
		field, _ := r.Get("details", 1, "fieldViolations", 0, "field").(string)
		assert.Equal(t, []any{want.status, want.reason, want.field}, []any{r.Status, r.Reason(), field}, "%s %.80s: %v", want.request, want.body, r.Body)
	}
}
