package payment_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// A call is made by a role, at a path under the booking's. In its body $A and $B
// are two drivers, $OFFER is A's offer, and $REVISION the booking's before the call.
type call struct {
	role       auth.Role
	verb, body string
}

func usd(field string, cents int) string {
	return fmt.Sprintf(`"%s": {"currencyCode": "USD", "amountMinor": %d}`, field, cents)
}

func byA(verb string, fields ...string) call {
	return call{auth.Backend, verb, strings.Join(append(fields, `"driverId": "$A"`), ",")}
}

func cancelAs(role auth.Role, reason string, fields ...string) call {
	return call{role, "cancel", strings.Join(append(fields, `"reason": "CANCEL_REASON_`+reason+`"`), ",")}
}

func closeAs(state string, fields ...string) call {
	return call{auth.Admin, "close", strings.Join(append(fields, `"state": "BOOKING_STATE_`+state+`"`), ",")}
}

var (
	accept, decline          = byA("accept", `"offerId": "$OFFER"`), byA("decline", `"offerId": "$OFFER"`)
	arrive, start, giveUp    = byA("arrive"), byA("start"), byA("unassign")
	fee                      = usd("fee", 300)
	noShowOfA, completeAt400 = cancelAs(auth.Backend, "NO_SHOW", fee, `"driverId": "$A"`), byA("complete", usd("finalFare", 400))
	// takenByB stands for B's accepting the next offer.
	takenByB = call{verb: "B"}
)

// situations are the calls that lead to each, from an offer to A. The ride's
// estimate is 10 USD, but for "unpriced"; the card of "unpaid" is declined.
var situations = map[string][]call{
	"offered":   {},
	"unpaid":    {},
	"declined":  {decline, takenByB},
	"assigned":  {accept},
	"arrived":   {accept, arrive},
	"given-up":  {accept, giveUp},
	"b-coming":  {accept, arrive, giveUp, takenByB},
	"b-waiting": {accept, arrive, giveUp, takenByB, {auth.Backend, "arrive", `"driverId": "$B"`}},
	"in-trip":   {accept, arrive, start},
	"unpriced":  {accept, arrive, start},
	"in-review": {accept, arrive, start},
	"at-400":    {accept, arrive, start, completeAt400},
	"at-1000":   {accept, arrive, start, byA("complete")},
	"free":      {cancelAs(auth.Backend, "RIDER")},
	"no-show":   {accept, arrive, noShowOfA},
	"waived":    {accept, arrive, start, closeAs("CANCELLED")},
}

func TestEveryCallInEverySituation(t *testing.T) {
	t.Parallel()
	const (
		hasA       = "assigned arrived "
		notBegun   = hasA + "offered declined given-up b-coming b-waiting "
		underWay   = "in-trip unpriced in-review "
		begun      = underWay + "at-400 at-1000 waived "
		transition = "INVALID_TRANSITION"
	)
	// In the situations that a row does not name, its call is refused.
	table := []struct {
		call                      call
		changes, repeats, invalid string
		refusal                   string
	}{
		{accept, "offered", hasA + begun + "no-show", "", "OFFER_NOT_CURRENT"},
		{decline, "offered", "declined", "", "OFFER_NOT_CURRENT"},
		{arrive, "assigned", "arrived no-show " + begun, "", transition},
		{start, "arrived", begun, "", transition},
		{giveUp, hasA, "given-up b-coming b-waiting", "", transition},
		{byA("complete"), "in-trip in-review", "at-1000", "unpriced", transition},
		{byA("complete", usd("finalFare", 1000)), "in-trip unpriced in-review", "at-1000", "", transition},
		{completeAt400, underWay, "at-400", "", transition},
		{cancelAs(auth.Support, "RIDER"), notBegun, "free", "", transition},
		{cancelAs(auth.Backend, "RIDER", fee, `"driverId": "$A"`), hasA, "", "", transition},
		{cancelAs(auth.Backend, "RIDER", fee, `"ifRevision": 1`), "", "", "", transition},
		{cancelAs(auth.Backend, "RIDER", `"note": "other"`, `"ifRevision": $REVISION`), notBegun, "", "", transition},
		{cancelAs(auth.Backend, "NO_SHOW", fee), "arrived", "no-show", "", transition},
		{cancelAs(auth.Support, "NO_SHOW"), "arrived", "", "", transition},
		{noShowOfA, "arrived", "no-show", "", transition},
		{cancelAs(auth.Backend, "NO_SHOW", usd("fee", 450), `"driverId": "$B"`), "b-waiting", "", "", transition},
		{cancelAs(auth.Backend, "OPERATOR", `"driverId": "$A"`), hasA, "", "", transition},
		{cancelAs(auth.Admin, "OPERATOR", `"driverId": "$A"`), hasA + underWay, "waived", "", transition},
		{cancelAs(auth.Support, "RIDER", fee), "", "", "", "PERMISSION_DENIED"},
		{cancelAs(auth.Backend, "NO_DRIVER"), "", "", "", "INVALID_REQUEST"},
		{closeAs("COMPLETED"), "in-trip in-review", "at-1000", "unpriced", transition},
		{closeAs("CANCELLED"), underWay, "waived", "", transition},
		{closeAs("COMPLETED", `"note": "lost"`), "", "", "", "INVALID_REQUEST"},
		{closeAs("CANCELLED", usd("finalFare", 400)), "", "", "", "INVALID_REQUEST"},
	}
	patient := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	hasty := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient("ONECAB_LIMITS_TRIP_SILENCE=300ms", "ONECAB_LIMITS_PICKUP_SILENCE=5m")})
	for _, situation := range slices.Sorted(maps.Keys(situations)) {
		t.Run(situation, func(t *testing.T) {
			c := patient
			if situation == "in-review" {
				c = hasty
			}
			among := func(names string) bool { return slices.Contains(strings.Fields(names), situation) }
			shared := stage(t, c, situation, situation)
			for i, row := range table {
				switch {
				case among(row.changes):
					own := stage(t, c, situation, fmt.Sprint(situation, "-", i))
					assert.Nil(t, own.refusal(row.call), "%v", row.call)
					assert.Greater(t, own.get().GetRevision(), own.revision, "%v", row.call)
					assert.Nil(t, own.refusal(row.call), "the repeat of %v", row.call)
				case among(row.repeats):
					assert.Nil(t, shared.refusal(row.call), "%v", row.call)
				case among(row.invalid):
					assert.Equal(t, "INVALID_REQUEST", shared.refusal(row.call), "%v", row.call)
				default:
					assert.Equal(t, row.refusal, shared.refusal(row.call), "%v", row.call)
				}
				require.Equal(t, shared.revision, shared.get().GetRevision(), "%v changed the booking", row.call)
			}
			assert.Equal(t, shared.revision, shared.in.Send(shared.request).GetRevision(), "a repeated BookRide")
			shared.request.Card.HoldAmount = amount("99 USD")
			_, err := shared.in.API.BookRide(tc.Context(t), shared.request)
			assert.ErrorContains(t, err, "different request")
		})
	}
}

// staged is a card ride in one of the situations.
type staged struct {
	in              tc.Caller
	cluster         *tc.Cluster
	request         *onecabv1.BookRideRequest
	id, name, offer string
	revision        int32
}

// stage books a ride whose name is also a vehicle type, so that it has its drivers to itself.
func stage(t *testing.T, c *tc.Cluster, situation, name string) *staged {
	s := &staged{in: tc.Caller{T: t, API: c.At(tc.India)}, cluster: c, name: name, offer: "none", request: byCard(name, sandbox.CardVisa, "10 USD")}
	switch s.request.VehicleType = name; situation {
	case "unpriced":
		s.request.EstimatedFare, s.request.Card.HoldAmount = nil, amount("10 USD")
	case "unpaid":
		s.request.Card.PaymentMethod = sandbox.CardDeclined
	}
	if s.id = s.in.Send(s.request).GetId(); situation != "unpaid" {
		s.offer = s.online("a").AwaitOffer().GetId()
	}
	for _, step := range situations[situation] {
		if step == takenByB {
			s.online("b").Take(s.id)
		} else {
			require.Nil(t, s.refusal(step), "%v", step)
		}
	}
	s.revision = s.in.Await(s.id, func(b *onecabv1.Booking) bool {
		payment := b.GetPayment().GetState()
		settled := payment != booking.HoldRequested && (payment != booking.Held || b.GetState() < booking.Completed)
		return settled && (situation != "in-review" || b.GetState() == booking.UnderReview)
	}).GetRevision()
	return s
}

func (s *staged) get() *onecabv1.Booking { return s.in.Get(s.id) }

func (s *staged) online(driver string) tc.Driver {
	d := tc.Driver{Caller: s.in, ID: s.name + driver, City: "bom", At: tc.Place("bom", 0)}
	_, err := s.in.API.Heartbeat(tc.Context(s.in.T), &onecabv1.HeartbeatRequest{DriverId: d.ID, CityId: d.City, Location: d.At, VehicleType: s.name})
	require.NoError(s.in.T, err)
	return d
}

// refusal makes a call, and returns its error's reason or nil. It also checks that
// a driver learns nothing of the rider's card, or of another driver.
func (s *staged) refusal(c call) any {
	path := "/v1/bookings/" + s.id
	if c.verb == "close" {
		path = "/v1/admin/reviews/" + s.id
	}
	body := strings.NewReplacer("$A", s.name+"a", "$B", s.name+"b", "$OFFER", s.offer, "$REVISION", strconv.Itoa(int(s.revision))).Replace(c.body)
	reply := s.cluster.HTTP(tc.India, "POST "+path+":"+c.verb, "{"+body+"}", "Authorization", "Bearer "+s.cluster.Token(c.role))
	if reply.Status != http.StatusOK {
		require.NotNil(s.in.T, reply.Reason(), "%v", reply.Body)
		return reply.Reason()
	}
	if c.verb != "cancel" && c.verb != "close" {
		for _, hidden := range []any{reply.Get("booking", "card"), reply.Get("booking", "idempotencyKey"), reply.Get("booking", "payment", "providerId")} {
			assert.Empty(s.in.T, hidden, "%v", c)
		}
		if driver, _ := reply.Get("booking", "driverId").(string); driver != "" {
			assert.Contains(s.in.T, body, strconv.Quote(driver))
		}
	}
	return nil
}
