package main

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const roundTrip = 150 * time.Millisecond

// fault sets the links between the owner and all its peers, from both ends.
func (r *rig) fault(fault onecabv1.LinkFault) {
	for _, peer := range r.Names[1:] {
		var d time.Duration
		if fault == onecabv1.LinkFault_LINK_FAULT_DROP {
			d = time.Hour
		}
		_, err := r.SetLink(r.ctx, owner, peer, d)
		if r.ok(err) && fault == onecabv1.LinkFault_LINK_FAULT_DELAY {
			r.delay(owner, peer)
			r.delay(peer, owner)
		}
	}
}

func (r *rig) delay(region, peer string) {
	_, err := r.At(region).CutLink(r.ctx, &onecabv1.CutLinkRequest{
		Peer: peer, Duration: durationpb.New(time.Hour), Fault: onecabv1.LinkFault_LINK_FAULT_DELAY, Delay: durationpb.New(roundTrip),
	})
	r.ok(err)
}

// awaitPeers returns once they have all that the owner has written so far.
func (r *rig) awaitPeers() {
	const position = `SELECT coalesce(max(position), 0) FROM cursors WHERE region = '` + owner + `'`
	var head int64
	r.sql(owner, position, &head)
	for _, peer := range r.Names[1:] {
		for applied := int64(0); applied < head && r.ok(wake.Sleep(r.ctx, 100*time.Millisecond)); {
			r.sql(peer, position, &applied)
		}
	}
}

// peers shows that the owner's BookRide does not wait for other regions. One stall
// of the machine decides a p99, so the three cases take turns.
func (r *rig) peers() error {
	const turns = 5
	steady := callers(256)
	steady.Rate = 1000
	// A server that has run for a while reuses its WAL files. A new one makes each, and
	// those stalls, which all three regions share here, would be the p99.
	r.sql(owner, `ALTER SYSTEM SET min_wal_size = '1GB'`)
	r.sql(owner, `SELECT pg_reload_conf()`)
	r.sql(owner, `SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal() FROM generate_series(1, 48)`)
	r.sql(owner, `CHECKPOINT`)
	var p99s figures
	measure := func(name string) {
		r.run("book", r.target(r.At(owner)), lasting(warmUp, steady))
		p99s.note(r.run("book", r.target(r.At(owner)), steady).P99Ms, "%s", name)
	}
	for range turns {
		r.fault(0)
		r.awaitPeers()
		measure("near")
		r.fault(onecabv1.LinkFault_LINK_FAULT_DELAY)
		measure("150 ms away")
		r.fault(onecabv1.LinkFault_LINK_FAULT_DROP)
		measure("cut off")
	}
	r.note(p99s.median("near"), "BookRide p99 ms at 1,000/s, peers near")
	for _, name := range p99s.names[1:] {
		r.note(p99s.median(name)/p99s.median("near"), "  peers %s: × near", name)
	}
	r.fault(onecabv1.LinkFault_LINK_FAULT_DELAY)
	r.awaitPeers()
	forwarded := r.run("book", r.target(r.At(distant)), callers(8)).P50Ms
	r.note(forwarded/float64(roundTrip.Milliseconds()), "Forwarded BookRide, in round trips between regions")
	return r.err
}

// catchUp times a peer through the backlog of a partition.
func (r *rig) catchUp() error {
	for _, link := range []struct {
		name  string
		fault onecabv1.LinkFault
	}{{"near", 0}, {"150 ms away", onecabv1.LinkFault_LINK_FAULT_DELAY}} {
		r.fault(onecabv1.LinkFault_LINK_FAULT_DROP)
		backlog := r.run("book", r.target(r.At(owner)), lasting(2*r.duration, callers(512)))
		began := time.Now()
		r.fault(link.fault)
		r.awaitPeers()
		rate := float64(backlog.Count) / time.Since(began).Seconds()
		r.note(rate, "A peer catching up, %s, bookings/s", link.name)
		r.note(rate/backlog.PerSecond, "  %s: × the owner's peak", link.name)
	}
	return r.err
}
