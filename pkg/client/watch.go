package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// maxScoutPause bounds the back-off of a watch that finds no region with the owner's view.
const maxScoutPause = 8 * time.Second

// watched is a message of WatchBooking or WatchDriver.
type watched interface {
	proto.Message
	GetBooking() *onecabv1.Booking
	GetStale() bool
}

// isNews reports whether the caller should get a message. Of an older copy only its
// staleness is news, so m then becomes the last message, marked stale.
func (s *stream) isNews(m watched) bool {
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

func older(next, last watched) bool {
	a, b := next.GetBooking(), last.GetBooking()
	if _, ofDriver := next.(*onecabv1.WatchDriverResponse); ofDriver && next.GetStale() {
		// Offers have no order, so a copy must prove that it is newer.
		return a.GetId() != b.GetId() || a.GetRevision() <= b.GetRevision()
	}
	// The owner's word on a driver always counts: it may be of another ride, or of none.
	_, ofBooking := next.(*onecabv1.WatchBookingResponse)
	return ofBooking && a.GetRevision() < b.GetRevision()
}

// follow notes a watch's message, and sees that a scout looks after its attachment.
func (s *stream) follow(m watched) {
	a := s.current
	if a.stale.Store(m.GetStale()); a.better != nil || s.router.once {
		return
	}
	if driver, ok := s.request.(*onecabv1.WatchDriverRequest); ok {
		s.city = driver.GetCityId()
	} else {
		s.city = m.GetBooking().GetCityId()
	}
	a.better = make(chan *attachment, 1)
	go s.scout(a, s.city, s.request)
}

// scout finds a successor for an attachment that is stale, or whose region lost the
// city unawares. Only other regions can tell of that.
func (s *stream) scout(a *attachment, city string, request any) {
	var (
		ctx, survey = a.Context(), &s.router.survey
		backoff     time.Duration
		notBefore   time.Time
		tried       int32 // the epoch that the back-off is for
	)
	for pause(ctx, surveyEvery/2) {
		if len(s.router.addresses) == 1 && !a.stale.Load() && a.address == s.router.addresses[0] {
			continue // there is nobody else to ask
		}
		s.router.refreshSurvey()
		epoch, addresses := survey.latest(city)
		if !survey.behind(a.address, city, epoch) && !a.stale.Load() {
			s.epoch.Store(epoch)
			continue
		}
		if epoch != tried {
			tried, backoff = epoch, 0
		} else if time.Now().Before(notBefore) {
			continue
		}
		for _, address := range addresses {
			if next := s.try(a, address, request); next != nil {
				s.epoch.Store(epoch)
				a.better <- next
				a.detach()
				return
			}
		}
		backoff = min(2*backoff+surveyEvery, maxScoutPause)
		notBefore = time.Now().Add(backoff)
	}
}

// try returns an attachment at another address, if that has the owner's view.
func (s *stream) try(from *attachment, address string, request any) *attachment {
	conn, err := s.router.conn(address)
	if err != nil || address == from.address {
		return nil
	}
	waiting, cancel := context.WithTimeout(from.Context(), surveyTimeout)
	defer cancel()
	next, err := s.attach(waiting, address, conn, request, from.first)
	if err != nil {
		return nil
	}
	if next.first.(watched).GetStale() || waiting.Err() != nil {
		next.detach()
		return nil
	}
	return next
}

// deposed reports whether going to an address would take a watch back to a former owner.
func (s *stream) deposed(address string) bool {
	behind := func() bool { return s.router.survey.behind(address, s.city, s.epoch.Load()) }
	if !behind() {
		return false
	}
	s.router.refreshSurvey()
	return behind()
}
