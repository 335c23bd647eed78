package api

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/readlimit"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// eventPoll covers for a lost wake-up.
	eventPoll = time.Second
	// liveFor is how far a reader may lag and still count as being at the head.
	liveFor = 2 * time.Second
)

type eventService struct {
	onecabv1.UnimplementedEventServiceServer

	store *store.Store
	hub   *wake.Hub
	reads *readlimit.Limiter
}

// eventCursor is a place in a region's log: after a record, and then after some
// of the next one's versions.
type eventCursor struct {
	region string
	after  ledger.Cursor
	skip   int
}

const cursorFormat = "%s %d %d %d %d"

func (c eventCursor) String() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, cursorFormat, c.region, c.after.Incarnation, c.after.Position, c.after.Tag, c.skip))
}

func parseEventCursor(text string) (c eventCursor, ok bool) {
	data, _ := base64.RawURLEncoding.DecodeString(text)
	_, err := fmt.Sscanf(string(data), cursorFormat, &c.region, &c.after.Incarnation, &c.after.Position, &c.after.Tag, &c.skip)
	return c, err == nil && c.skip >= 0 && c.after.Position >= 0 && c.after.Position < 1<<62 && c.String() == text
}

// WatchEvents reads the log itself, a record at a time, so a slow reader holds
// nothing but its own place.
func (s *eventService) WatchEvents(req *onecabv1.WatchEventsRequest, stream grpc.ServerStreamingServer[onecabv1.WatchEventsResponse]) error {
	ctx := stream.Context()
	at, err := s.startOf(ctx, req.GetCursor())
	if err != nil {
		return err
	}
	written := s.hub.Watch(wake.Log(at.region))
	defer written.Close()
	for first, weight := true, readlimit.Light; ; first = false {
		records, sent, err := s.readEvents(ctx, at, weight)
		if err != nil {
			return explainCursor(err)
		}
		if first { // an HTTP caller gets its status line even if no event comes
			_ = stream.SendHeader(nil)
		}
		for _, r := range records {
			if err := s.sendEvents(stream, at, r); err != nil {
				return err
			}
			at.after, at.skip = r.At, 0
		}
		sent()
		if weight = s.weightAfter(records); len(records) == 0 && written.Wait(ctx, eventPoll) != nil {
			return ctx.Err()
		}
	}
}

// readEvents reads the next records, within the limit on reads. A heavy read keeps its
// slot until sent is called, or for sendGrace at most.
func (s *eventService) readEvents(ctx context.Context, at eventCursor, weight readlimit.Weight) (records []ledger.Record, sent func(), err error) {
	release, err := s.reads.AcquireForStream(ctx, weight, flowOf(ctx))
	if err != nil {
		return nil, nil, err
	}
	if records, err = s.store.Logs.Records(ctx, at.region, at.after); weight == readlimit.Heavy {
		time.AfterFunc(sendGrace, release)
	} else {
		release()
	}
	return records, release, err
}

// weightAfter weighs the read that follows some records: it is heavy if the reader
// is catching up on old ones.
func (s *eventService) weightAfter(records []ledger.Record) readlimit.Weight {
	if storage.MayContinue(records) && s.store.Now().Sub(records[len(records)-1].Written) > liveFor {
		return readlimit.Heavy
	}
	return readlimit.Light
}

func (s *eventService) startOf(ctx context.Context, cursor string) (eventCursor, error) {
	if cursor == "" {
		oldest, err := s.store.History.LogStart(ctx)
		return eventCursor{region: s.store.Region(), after: oldest}, err
	}
	var c check
	at, ok := parseEventCursor(cursor)
	if !ok {
		c.fail("cursor", "is not one that WatchEvents sent")
	} else if at.region != s.store.Region() {
		c.fail("cursor", "is from %.48s, and this is %s; each region has its own", at.region, s.store.Region())
	}
	return at, c.err()
}

func explainCursor(err error) error {
	const advice = "; catch up with ListBookings, and watch again without a cursor"
	switch {
	case errors.Is(err, ledger.ErrBehind):
		return apierror.New(apierror.CursorExpired, "the region's log no longer reaches back to the cursor"+advice)
	case errors.Is(err, ledger.ErrDiverged):
		return apierror.New(apierror.CursorExpired, "the region's database was restored, and lost the event at the cursor"+advice)
	}
	return err
}

func (s *eventService) sendEvents(stream grpc.ServerStreamingServer[onecabv1.WatchEventsResponse], at eventCursor, r ledger.Record) error {
	news := ledger.ReadNews(r.Payload)
	verdicts := map[string]*onecabv1.Conflict{}
	for _, c := range news.Conflicts {
		verdicts[c.GetId()] = c
	}
	for i, b := range news.Versions {
		// The reconciler logs again, unchanged, the bookings that it admits.
		if i < at.skip || !b.Change.Time.Equal(r.Written) {
			continue
		}
		next := eventCursor{at.region, at.after, i + 1}
		if next.skip == len(news.Versions) { // which stays good when this record is trimmed
			next = eventCursor{at.region, r.At, 0}
		}
		event := &onecabv1.WatchEventsResponse{
			Id: b.WriteID(), Type: b.Change.Kind, Booking: b.View(), Cursor: next.String(),
			Region: at.region, Actor: b.Change.Actor, Verdict: verdicts[b.WriteID()], DriverId: b.Concerned(),
		}
		if b.Change.Kind == booking.ChangeOffered {
			event.Offer = b.OfferView()
		}
		if err := stream.Send(event); err != nil {
			return err
		}
	}
	return nil
}
