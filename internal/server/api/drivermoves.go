package api

import (
	"context"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// moveGap folds a busy node's moves into few calls, and bounds how many are in flight.
const moveGap = 5 * time.Millisecond

// ShareMoves tells the other regions of drivers who begin to work here or go offline,
// until ctx ends, so that a city which they have left makes them no offer.
func ShareMoves(ctx context.Context, moves <-chan fleet.Move, mesh *peer.Mesh) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for wake.Sleep(ctx, moveGap) == nil {
		select {
		case first := <-moves:
			some := []fleet.Move{first}
			for len(moves) > 0 && len(some) < maxHeartbeats {
				some = append(some, <-moves)
			}
			calls.Go(func() { mesh.Each(func(p *peer.Peer) { reportMoves(ctx, p, some) }) })
		case <-ctx.Done():
		}
	}
}

// reportMoves tries once. A peer that misses a move hears of it again when its offer
// meets the driver's next heartbeat.
func reportMoves(ctx context.Context, p *peer.Peer, moves []fleet.Move) {
	conn := p.Conn()
	if conn == nil {
		return
	}
	req, ahead := &peerv1.ReportMovesRequest{}, p.ClockAhead()
	if ahead.Abs() < time.Second { // as much as an uneven link adds to the measurement
		ahead = 0
	}
	for _, m := range moves {
		req.Moves = append(req.Moves, &peerv1.ReportMovesRequest_Move{Driver: m.Driver, City: m.City, Time: m.Time.Add(ahead).UnixMicro()})
	}
	ctx, cancel := context.WithTimeout(ctx, peer.Silence)
	defer cancel()
	_, _ = peerv1.NewFleetServiceClient(conn).ReportMoves(ctx, req)
}

type fleetService struct {
	peerv1.UnimplementedFleetServiceServer

	cities *directory
	store  *store.Store
	fleet  *fleet.Fleet
}

func (s *fleetService) ReportMoves(ctx context.Context, req *peerv1.ReportMovesRequest) (*peerv1.ReportMovesResponse, error) {
	moves, drivers := make([]fleet.Move, len(req.GetMoves())), make([]string, len(req.GetMoves()))
	for i, m := range req.GetMoves() {
		moves[i], drivers[i] = fleet.Move{Driver: m.GetDriver(), Time: time.UnixMicro(m.GetTime())}, m.GetDriver()
		if s.cities.knows(m.GetCity()) { // else it is enough that the driver is not here
			moves[i].City = m.GetCity()
		}
	}
	cities, err := s.fleet.Learn(ctx, moves...)
	if err != nil {
		return nil, err
	}
	states, err := s.store.Bookings.Drivers(ctx, drivers...)
	if err != nil {
		return nil, err
	}
	withdrawOffers(ctx, s.store, s.cities.owns, states, cities)
	return &peerv1.ReportMovesResponse{}, nil
}
