// Package history is the record of a drill: all that the checker and the report
// work from. Its times count from the drill's start, on the one clock of the
// machine that ran it.
package history

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/plan"
)

// Format is the version of the saved file.
const Format = 1

// History is one run of a drill.
type History struct {
	Format int       `json:"format"`
	Plan   plan.Plan `json:"plan"`
	Seed   uint64    `json:"seed"`
	// Run starts the name of each rider, driver and vehicle type.
	Run     string    `json:"run"`
	Began   time.Time `json:"began"`
	Regions []string  `json:"regions"`
	// Owners holds each test city's region at the start.
	Owners map[string]string `json:"owners"`
	// Stopped is when the riders stopped booking.
	Stopped time.Duration `json:"stopped"`
	// Problems say why the drill, or the record of it, is incomplete.
	Problems []string `json:"problems,omitempty"`

	Events  []Event  `json:"events"`
	Samples []Sample `json:"samples"`
	Calls   []Call   `json:"calls"`

	// Stored holds the run's bookings as each region had them in the end.
	Stored    map[string][]Booking `json:"stored"`
	Conflicts []Conflict           `json:"conflicts"`
	// Cards says that rides were paid by card, and that Intents is the provider's ledger.
	Cards   bool     `json:"cards"`
	Intents []Intent `json:"intents"`
}

// Event is a step of the plan as it happened.
type Event struct {
	plan.Step
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
	// Former is the region that a move or a failover took the city from.
	Former string `json:"former,omitempty"`
	// TookHold says that the step was seen to work, and Evidence how, or why not.
	TookHold bool   `json:"tookHold"`
	Evidence string `json:"evidence"`
}

// Sample is what the regions said of themselves at one time.
type Sample struct {
	At time.Duration `json:"at"`
	// Regions lacks those that did not answer.
	Regions map[string]Status `json:"regions"`
}

// Status is one region's part of a sample.
type Status struct {
	Unreachable []string          `json:"unreachable,omitempty"`
	Lag         time.Duration     `json:"lag"` // behind its worst peer
	Unjudged    int               `json:"unjudged,omitempty"`
	Owners      map[string]string `json:"owners"` // of the test cities
	// CountsUnknown says that the region could not read its database, so Unjudged is unknown.
	CountsUnknown bool     `json:"blind,omitempty"`
	Alarms        []string `json:"alarms,omitempty"` // their kinds
	// OwnerCalls and OwnerFailures are the node's own count of BookRide calls for the
	// test cities that it owned, from which it works out its success rate.
	OwnerCalls    int `json:"ownerCalls,omitempty"`
	OwnerFailures int `json:"ownerFailures,omitempty"`
}

// Op is a method of the API.
type Op string

// The calls that a drill's people make.
const (
	Book      Op = "book"
	Get       Op = "get"
	Cancel    Op = "cancel"
	Heartbeat Op = "heartbeat"
	Accept    Op = "accept"
	Arrive    Op = "arrive"
	Start     Op = "start"
	Complete  Op = "complete"
)

// Outcome is what a caller knows of its call.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Refused Outcome = "refused" // and so changed nothing
	Unknown Outcome = "unknown" // and so may have committed
)

// Manner is how a phone made a call, if not in the plain way.
type Manner string

// The manners.
const (
	DoubleTap    Manner = "double tap"
	Parked       Manner = "parked double tap"
	HungUp       Manner = "hung up early"
	SecondDevice Manner = "second device"
	// Regular is a rider who calls one region alone, and has a driver there to themselves.
	Regular Manner = "regular"
	// Waiting is a rider who asks for a vehicle that nobody drives.
	Waiting Manner = "waiting"
)

// Call is one attempt at one region, with its answer.
type Call struct {
	N      int           `json:"n"`
	Op     Op            `json:"op"`
	Manner Manner        `json:"manner,omitempty"`
	Region string        `json:"region"`
	Start  time.Duration `json:"start"`
	End    time.Duration `json:"end"`

	City      string `json:"city"`
	Rider     string `json:"rider,omitempty"`
	Key       string `json:"key,omitempty"`
	Driver    string `json:"driver,omitempty"`
	BookingID string `json:"bookingId,omitempty"`

	Outcome Outcome  `json:"outcome"`
	Reason  string   `json:"reason,omitempty"`
	Booking *Booking `json:"booking,omitempty"`
	Stale   bool     `json:"stale,omitempty"`
	Offered string   `json:"offered,omitempty"` // the booking that a heartbeat was offered
}

// State is a booking's state as the API names it, without the prefix.
type State string

// The states.
const (
	Matching    State = "MATCHING"
	Assigned    State = "ASSIGNED"
	Arrived     State = "ARRIVED"
	InTrip      State = "IN_TRIP"
	UnderReview State = "UNDER_REVIEW"
	Completed   State = "COMPLETED"
	Cancelled   State = "CANCELLED"
)

// IsCab reports whether a driver is on the way or on the trip.
func (s State) IsCab() bool { return s == Assigned || s == Arrived || s == InTrip }

// Ended reports whether nothing more happens to the ride.
func (s State) Ended() bool { return s == Completed || s == Cancelled }

// Booking is what the checker needs of one.
type Booking struct {
	ID       string `json:"id"`
	Rider    string `json:"rider"`
	Key      string `json:"key"`
	City     string `json:"city"`
	State    State  `json:"state"`
	Driver   string `json:"driver,omitempty"`
	Revision int32  `json:"revision"`
	// Reason is why it was cancelled, and Swept says that the drill did that at its end.
	Reason string `json:"reason,omitempty"`
	Swept  bool   `json:"swept,omitempty"`
}

// SweepNote is the note with which a drill cancels the rides that are left.
const SweepNote = "the drill is over"

// Conflict is a verdict of the reconciler on some of the run's bookings.
type Conflict struct {
	ID          string        `json:"id"`
	At          time.Duration `json:"at"` // by the deciding region's clock
	Rule        string        `json:"rule"`
	Outcome     string        `json:"outcome"`
	Explanation string        `json:"explanation"`
	Region      string        `json:"region"`
	Epoch       int32         `json:"epoch"`
	Winner      Booking       `json:"winner"`
	Loser       Booking       `json:"loser"`
}

// Intent is a line of the provider's ledger, in the provider's terms.
type Intent struct {
	ID            string `json:"id"`
	Status        string `json:"status"`
	CaptureMethod string `json:"capture_method"`
	Received      int64  `json:"amount_received"`
	Metadata      struct {
		BookingID string `json:"booking_id"`
	} `json:"metadata"`
}

// Held reports whether the intent still holds the rider's money.
func (i Intent) Held() bool { return i.Status == "requires_capture" }

// Load reads a saved history.
func Load(path string) (*History, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var h History
	if err := json.Unmarshal(data, &h); err != nil {
		return nil, fmt.Errorf("%s is not a drill's history: %w", path, err)
	}
	if h.Format != Format || len(h.Regions) == 0 {
		return nil, fmt.Errorf("%s is not a drill's history in format %d", path, Format)
	}
	return &h, nil
}
