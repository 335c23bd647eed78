package backend_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestOneTraceFollowsACallThroughForwardCommitPaymentAndOffer(t *testing.T) {
	t.Parallel()
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	var spans sync.Map // of "region name"
	otlp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &export) != nil {
			return // its node was killed as the test ended
		}
		for _, resource := range export.GetResourceSpans() {
			attributes := map[string]string{}
			for _, a := range resource.GetResource().GetAttributes() {
				attributes[a.GetKey()] = a.GetValue().GetStringValue()
			}
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					if hex.EncodeToString(span.GetTraceId()) == traceID {
						spans.Store(attributes["cloud.region"]+" "+span.GetName(), true)
					}
				}
			}
		}
	}))
	t.Cleanup(otlp.Close)
	c := tc.Start(t, tc.Options{Regions: 2, Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + otlp.URL, "OTEL_BSP_SCHEDULE_DELAY=50"}})
	c.In(tc.India).Driver("bom", "driver", 0)
	booked := c.HTTP(tc.Europe, "POST /v1/bookings", `{"riderId": "rider", "idempotencyKey": "key",
		"pickup": {"latitude": 19.076, "longitude": 72.878}, "dropoff": {"latitude": 19.1, "longitude": 72.9},
		"card": {"paymentMethod": "pm_card_visa", "holdAmount": {"currencyCode": "INR", "amountMinor": 50000}}}`,
		"traceparent", fmt.Sprintf("00-%s-b7ad6b7169203331-01", traceID))
	require.Equal(t, http.StatusOK, booked.Status, booked.Body)

	tc.Await(t, func(t *assert.CollectT) {
		for _, want := range []string{
			"eu-west-1 onecab.v1.BookingService/BookRide", "eu-west-1 forward",
			"ap-south-1 onecab.v1.BookingService/BookRide", "ap-south-1 commit", "ap-south-1 payment.hold", "ap-south-1 offer",
		} {
			_, found := spans.Load(want)
			require.True(t, found, want)
		}
	})
	require.NotContains(t, c.Node(tc.India).Log()+c.Node(tc.Europe).Log(), c.Tokens.Backend)
}
