package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// maxSeekPause bounds the back-off of a watch that finds only stale copies.
const maxSeekPause = 8 * time.Second

// watchMessage is a message of WatchBooking or WatchDriver.
type watchMessage interface {
	proto.Message
	GetBooking() *onecabv1.Booking
	GetStale() bool
}

// shouldDeliver reports whether the caller should get a message. A watch never goes back to an
// older version. But the caller should learn that it has become stale, so the first stale,
// older message is replaced in m by the last one delivered, marked stale.
func (s *stream) shouldDeliver(m watchMessage) bool {
	if s.last != nil && older(m, s.last) {
		if !m.GetStale() || s.last.GetStale() {
			return false
		}
		switch overwrite(m, s.last); m := m.(type) {
		case *onecabv1.WatchBookingResponse:
			m.Stale = true
		case *onecabv1.WatchDriverResponse:
			m.Stale = true
		}
	}
	s.last = proto.CloneOf(m)
	return true
}

func older(next, last watchMessage) bool {
	a, b := next.GetBooking(), last.GetBooking()
	if _, ofDriver := next.(*onecabv1.WatchDriverResponse); ofDriver && next.GetStale() {
		// Revisions of different bookings cannot be compared, so a stale message counts only if it is
		// a later revision of the same booking.
		return a.GetId() != b.GetId() || a.GetRevision() <= b.GetRevision()
	}
	// A driver's message from the owner is never older: it may be about another ride, or none.
	_, ofBooking := next.(*onecabv1.WatchBookingResponse)
	return ofBooking && a.GetRevision() < b.GetRevision()
}

// track notes whether a watch is stale, and starts seekOwner once for each attachment.
func (s *stream) track(m watchMessage) {
	a := s.current
	if a.stale.Store(m.GetStale()); a.replacement != nil || s.router.once {
		return
	}
	if driver, ok := s.request.(*onecabv1.WatchDriverRequest); ok {
		s.city = driver.GetCityId()
	} else {
		s.city = m.GetBooking().GetCityId()
	}
	a.replacement = make(chan *attachment, 1)
	go s.seekOwner(a, s.city, s.request)
}

// seekOwner replaces an attachment when it is stale, or when its region has lost the city
// without knowing. Only the other regions can reveal that, so it keeps asking them.
func (s *stream) seekOwner(a *attachment, city string, request any) {
	var (
		ctx, owners = a.Context(), &s.router.owners
		backoff     time.Duration
		notBefore   time.Time
		tried       int32 // the epoch that the back-off is for
	)
	for pause(ctx, ownersMaxAge/2) {
		if len(s.router.addresses) == 1 && !a.stale.Load() && a.address == s.router.addresses[0] {
			continue // there is nobody else to ask
		}
		s.router.refreshOwners()
		epoch, addresses := owners.latest(city)
		if !owners.behind(a.address, city, epoch) && !a.stale.Load() {
			s.epoch.Store(epoch)
			continue
		}
		if epoch != tried {
			tried, backoff = epoch, 0
		} else if time.Now().Before(notBefore) {
			continue
		}
		for _, address := range addresses {
			if next := s.attachIfCurrent(a, address, request); next != nil {
				s.epoch.Store(epoch)
				a.replacement <- next
				a.detach()
				return
			}
		}
		backoff = min(2*backoff+ownersMaxAge, maxSeekPause)
		notBefore = time.Now().Add(backoff)
	}
}

// attachIfCurrent opens the watch at another address, and returns nil if it is stale there.
func (s *stream) attachIfCurrent(from *attachment, address string, request any) *attachment {
	conn, err := s.router.conn(address)
	if err != nil || address == from.address {
		return nil
	}
	waiting, cancel := context.WithTimeout(from.Context(), askTimeout)
	defer cancel()
	next, err := s.attach(waiting, address, conn, request, from.first)
	if err != nil {
		return nil
	}
	if next.first.(watchMessage).GetStale() || waiting.Err() != nil {
		next.detach()
		return nil
	}
	return next
}

// isFormerOwner reports whether going to an address would take a watch back to a former owner.
func (s *stream) isFormerOwner(address string) bool {
	behind := func() bool { return s.router.owners.behind(address, s.city, s.epoch.Load()) }
	if !behind() {
		return false
	}
	s.router.refreshOwners()
	return behind()
}
