package replication

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// fetchSilence is generous: a fetch has no heartbeats, and reads cold pages.
const fetchSilence = 10 * time.Second

// Fetch applies what a peer holds of any region's log beyond our cursors, or else everything
// that it holds. fresh counts the new versions in pages, not those in log records.
func (r *Replicator) Fetch(ctx context.Context, p *peer.Peer, everything bool) (fresh int, err error) {
	client, err := p.Client()
	if err != nil {
		return 0, err
	}
	state, err := r.db.Logs.State(ctx)
	if err != nil {
		return 0, err
	}
	open := func(ctx context.Context) (grpc.ServerStreamingClient[peerv1.FetchResponse], error) {
		return client.Fetch(ctx, &peerv1.FetchRequest{Cursors: state.Cursors.Wire(), Everything: everything})
	}
	var tenures []ledger.Tenure
	err = receive(ctx, r.scheduler, fetchSilence, open, func(m *peerv1.FetchResponse) error {
		switch {
		case len(m.GetPage()) > 0:
			news := ledger.ReadNews(m.GetPage())
			n, err := r.applyPage(ctx, ledger.ApplyPage{From: p.Name, News: news})
			fresh, tenures = fresh+n, news.Tenures // the last page has those that go with the cursors
			return err
		case len(m.GetCursors()) > 0:
			return r.commit(ctx, &ledger.AdoptCursors{From: p.Name, Cursors: ledger.CursorsFromWire(m.GetCursors()), Tenures: tenures})
		default:
			return r.apply(ctx, decode(m.GetRecords()))
		}
	})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return fresh, err
}

// ServeFetch answers a peer's Fetch.
func (r *Replicator) ServeFetch(req *peerv1.FetchRequest, stream grpc.ServerStreamingServer[peerv1.FetchResponse]) error {
	ctx := stream.Context()
	state, err := r.db.Logs.State(ctx)
	if err != nil {
		return err
	}
	if !req.GetEverything() {
		if err := r.sendRecords(stream, ledger.CursorsFromWire(req.GetCursors()), state.Cursors); !errors.Is(err, ledger.ErrBehind) {
			return toWire(err)
		}
	}
	return r.sendEverything(stream, state)
}

// sendEverything sends all bookings and verdicts in pages, and then the tenures and cursors
// from before the first page was read.
func (r *Replicator) sendEverything(stream grpc.ServerStreamingServer[peerv1.FetchResponse], before ledger.State) error {
	ctx := stream.Context()
	sendTenures := func(tenures ledger.Tenures) error {
		page, err := proto.Marshal(&peerv1.Payload{Tenures: ledger.TenuresToWire(tenures.Sorted())})
		if err != nil {
			return err
		}
		return stream.Send(&peerv1.FetchResponse{Page: page})
	}
	var sent ledger.Tenures
	err := r.db.Logs.Everything(ctx, func(page []byte) error {
		// A page follows the tenures that it was written under. Otherwise a former owner,
		// not yet fenced, would write on top of its successor's versions.
		now, err := r.db.Logs.State(ctx)
		if err == nil && !maps.Equal(sent, now.Tenures) {
			sent, err = now.Tenures, sendTenures(now.Tenures)
		}
		if err != nil {
			return err
		}
		return stream.Send(&peerv1.FetchResponse{Page: page})
	})
	if err != nil {
		return err
	}
	if err := sendTenures(before.Tenures); err != nil {
		return err
	}
	return stream.Send(&peerv1.FetchResponse{Cursors: before.Cursors.Wire()})
}

// sendRecords sends each log but the caller's own, from its cursor to ours.
func (r *Replicator) sendRecords(stream grpc.ServerStreamingServer[peerv1.FetchResponse], theirs, ours ledger.Cursors) error {
	ctx := stream.Context()
	for _, region := range slices.Sorted(maps.Keys(ours)) {
		if region == auth.Caller(ctx).Subject {
			continue
		}
		// Our own log is read at least once, which shows if the caller is ahead of it.
		for at, check := theirs[region], region == r.db.Ledger.Region(); check || at.Compare(ours[region]) < 0; check = false {
			records, err := r.db.Logs.Records(ctx, region, at)
			if err != nil {
				return err
			}
			if len(records) == 0 {
				break
			}
			if err := stream.Send(&peerv1.FetchResponse{Records: ledger.RecordsToWire(records)}); err != nil {
				return err
			}
			at = records[len(records)-1].At
		}
	}
	return nil
}
