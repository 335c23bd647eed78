package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	maxPageBytes    = 2 << 20
)

// bookmark is where a page ended: lists go on with what sorts before it.
type bookmark struct {
	time time.Time
	id   string
}

func (b bookmark) token() string {
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatInt(b.time.UnixMicro(), 10) + " " + b.id))
}

type pagedRequest interface {
	GetCityId() string
	GetPageSize() int32
	GetPageToken() string
}

// page checks what all lists share. A size above the limit is lowered to it.
func (c *check) page(cities *directory, req pagedRequest) (size int, from bookmark) {
	c.optionalCity(cities, req.GetCityId())
	if req.GetPageSize() < 0 {
		c.fail("pageSize", "must not be negative")
	}
	if req.GetPageToken() != "" {
		text, _ := base64.RawURLEncoding.DecodeString(req.GetPageToken())
		digits, id, _ := strings.Cut(string(text), " ")
		micros, _ := strconv.ParseInt(digits, 10, 64)
		from = bookmark{time.UnixMicro(micros), strings.ToValidUTF8(id, "")}
		if from.token() != req.GetPageToken() || booking.BadName(id) || micros < 0 || from.time.After(store.EndOfTime) {
			c.fail("pageToken", "is not one that this list returned")
		}
	}
	return min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize), from
}

// trim cuts items, read with one to spare, to a page, and returns the next one's token.
func trim[M proto.Message](items []M, size int, mark func(M) bookmark) (page []M, nextToken string) {
	bytes := 0
	for i, item := range items {
		if bytes += proto.Size(item); i == size || i > 0 && bytes > maxPageBytes {
			return items[:i], mark(items[i-1]).token()
		}
	}
	return items, ""
}

func (s *bookingService) ListBookings(ctx context.Context, req *onecabv1.ListBookingsRequest) (*onecabv1.ListBookingsResponse, error) {
	var c check
	c.optionalName("riderId", req.GetRiderId(), maxID)
	c.optionalName("driverId", req.GetDriverId(), maxID)
	c.time("startTime", req.GetStartTime())
	c.time("endTime", req.GetEndTime())
	filter := store.Filter{Rider: req.GetRiderId(), Driver: req.GetDriverId(), From: req.GetStartTime().AsTime()}
	if req.GetEndTime() != nil {
		filter.Before = booking.Latest(req.GetEndTime().AsTime(), time.Unix(0, 0))
	}
	if req.GetActiveOnly() {
		filter.Scope = store.Unended
	}
	return s.replica.list(ctx, &c, req, filter)
}

func (r *replica) list(ctx context.Context, c *check, req pagedRequest, filter store.Filter) (*onecabv1.ListBookingsResponse, error) {
	size, from := c.page(r.cities, req)
	if err := c.err(); err != nil {
		return nil, err
	}
	if filter.City = req.GetCityId(); from.id != "" {
		filter.Before = from.time
		filter.BeforeID, _ = booking.ParseID(from.id)
	}
	res := &onecabv1.ListBookingsResponse{UnreachableRegions: r.catchUp(ctx, filter.City)}
	entries, err := r.readPage(ctx, filter, size)
	for _, e := range entries {
		res.Bookings = append(res.Bookings, e.Booking.View())
	}
	res.Bookings, res.NextPageToken = trim(res.GetBookings(), size, func(b *onecabv1.Booking) bookmark {
		return bookmark{b.GetCreateTime().AsTime(), b.GetId()}
	})
	return res, err
}

// readPage reads a page with one to spare. Most riders and drivers have few bookings,
// so their lists count as light until they prove long.
func (r *replica) readPage(ctx context.Context, filter store.Filter, size int) ([]ledger.Entry, error) {
	read := func(cost, size int) ([]ledger.Entry, error) {
		done, err := beginRead(ctx, r.reads, cost)
		if err != nil {
			return nil, err
		}
		defer done()
		return r.store.Bookings.List(ctx, filter, size+1)
	}
	if filter.Rider != "" || filter.Driver != "" {
		if entries, err := read(lightRows, min(size, lightRows)); size <= lightRows || len(entries) <= lightRows {
			return entries, err
		}
	}
	return read(maxPageSize, size)
}
