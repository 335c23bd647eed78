package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onecab/onecab/internal/bench"
	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/internal/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	product   = "onecab"
	roundTrip = 150 * time.Millisecond
)

var (
	designs      = []string{transaction, statement, product, ceiling}
	callerCounts = []int{1, 64, 512}
)

func rateName(design string, callers int) string {
	return fmt.Sprintf("BookRide/s, %d at once: %s", callers, design)
}

// book returns the BookRide rate with so many callers, after a warm-up.
func (r *rig) book(target bench.Target, n int) float64 {
	r.run("book", target, lasting(warmUp, callers(n)))
	return r.run("book", target, callers(n)).PerSecond
}

// designs interleaves onecab with the baselines, each round in another order.
func (r *rig) designs() error {
	targets := map[string]bench.Target{product: r.target(r.At(owner))}
	for _, design := range []string{transaction, statement, ceiling} {
		targets[design] = r.baseline(design)
	}
	first := r.round % len(designs)
	for _, n := range callerCounts {
		rates := map[string]float64{}
		for _, design := range slices.Concat(designs[first:], designs[:first]) {
			rates[design] = r.book(targets[design], n)
		}
		for _, design := range designs {
			r.note(rates[design], "%s", rateName(design, n))
		}
		r.note(rates[product]/rates[statement], "  %d at once: × one statement", n)
		r.note(rates[product]/rates[transaction], "  %d at once: × a transaction", n)
	}
	r.note(r.peakMiB(), "A node's peak memory under that load, MiB")
	return r.err
}

// paths measures the other calls, against BookRide and the ceiling.
func (r *rig) paths() error {
	node := r.target(r.At(owner))
	top := r.book(r.baseline(ceiling), 512)
	trips := r.run("trip", node, callers(512)).PerSecond
	single := r.run("heartbeat", node, callers(512)).PerSecond
	batched := callers(8)
	batched.Batch = 500
	positions := r.run("heartbeat", node, batched).PerSecond
	reads := r.run("read", node, callers(512)).PerSecond
	books := r.book(node, 512)
	transport := &http.Transport{MaxIdleConnsPerHost: 512, DisableCompression: true}
	defer transport.CloseIdleConnections()
	overHTTP := r.book(bench.NewTarget(bench.HTTP{Client: &http.Client{Transport: transport}, URL: r.Regions[owner].HTTP, Token: r.Tokens.Backend}, city, r.outline), 512)

	for _, f := range []struct {
		name, against string
		rate, base    float64
	}{
		{"BookRide/s over HTTP", "gRPC", overHTTP, books},
		{"Whole trips/s", "BookRide", trips, books},
		{"Heartbeats/s, 100,000 drivers", "the ceiling", single, top},
		{"Positions/s, 500 to a call", "the ceiling", positions, top},
		{"GetBooking/s", "the ceiling", reads, top},
	} {
		r.note(f.rate, "%s", f.name)
		r.note(f.rate/f.base, "  %s: × %s", f.name, f.against)
	}
	return r.err
}

// offers times a booking to its first offer in a small fleet and a large one.
func (r *rig) offers() error {
	median := func(fleet int) float64 {
		o := callers(64)
		o.Fleet, o.Rate = fleet, 200
		p50 := r.run("offer", r.target(r.At(owner)), o).P50Ms
		r.note(p50, "Booking to first offer, %d drivers, p50 ms", fleet)
		return p50
	}
	few := median(1000)
	r.note(median(100_000)/few, "  100,000 drivers: × 1,000")
	return r.err
}

// fill books until the city has so many bookings.
func (r *rig) fill(bookings int) {
	for stored := 0; stored < bookings && r.err == nil; {
		stored += int(r.run("book", r.target(r.At(owner)), lasting(time.Second, callers(512))).Count)
	}
}

func (r *rig) memory() error {
	r.fill(100_000)
	o := callers(512)
	o.Streams, o.Duration = 10_000, max(r.duration, 6*time.Second)
	r.run("heartbeat", r.target(r.At(owner)), o)
	r.note(r.peakMiB(), "A node's peak memory with 100,000 drivers, 100,000 waiting and 10,000 streams, MiB")
	return r.err
}

// peakMiB reads the owner's peak resident memory, or where the system does not keep
// that, its present one.
func (r *rig) peakMiB() float64 {
	c, err := cluster.Open(r.Dir.Path(cluster.FileName))
	if !r.ok(err) {
		return 0
	}
	pid := strconv.Itoa(c.Regions[owner].PID)
	out, err := exec.Command("sh", "-c", `awk '/^VmHWM/ {print $2}' /proc/$0/status 2>/dev/null || ps -o rss= -p $0`, pid).Output()
	r.ok(err)
	kiB, err := strconv.ParseFloat(string(bytes.TrimSpace(out)), 64)
	r.ok(err)
	return kiB / 1024
}

// overload offers three times the peak rate. So that the load generator can do that
// from the same machine, the database is first slowed to a tenth of its speed or so.
func (r *rig) overload() error {
	r.sql(owner, `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(count(*) * 0.0003) FROM made; RETURN NULL; END';
		CREATE TRIGGER dawdle AFTER INSERT ON bookings REFERENCING NEW TABLE AS made EXECUTE FUNCTION dawdle()`)
	node := r.target(r.At(owner))
	peak := r.book(node, 512)
	flood := lasting(2*r.duration, callers(8192))
	flood.Rate, flood.Unchecked = 3*peak, true
	flooded, err := bench.Run(r.ctx, "book", node, flood)
	r.ok(err)
	r.note(float64(flooded.Count+flooded.Errors)/flood.Duration.Seconds()/peak, "Overload: calls offered, × the peak")
	r.note(flooded.PerSecond/peak, "  completed: × the peak")
	r.note(r.peakMiB(), "  the node's peak memory, MiB")
	r.note(r.run("book", node, lasting(time.Second, callers(512))).PerSecond/peak, "  the second after it: × the peak")
	return r.err
}

func (r *rig) million() error {
	node := r.target(r.At(owner))
	empty := r.book(node, 512)
	r.fill(1_000_000)
	full := r.book(node, 512)
	r.note(full, "BookRide/s with a million stored")
	r.note(full/empty, "  a million stored: × empty")
	return r.err
}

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

// peers shows that the owner's BookRide does not wait for other regions.
func (r *rig) peers() error {
	steady := callers(256)
	steady.Rate = 1000
	p99 := func() float64 { return r.run("book", r.target(r.At(owner)), steady).P99Ms }
	p99()
	near := p99()
	r.note(near, "BookRide p99 ms at 1,000/s, peers near")
	r.fault(onecabv1.LinkFault_LINK_FAULT_DELAY)
	r.note(p99()/near, "  peers 150 ms away: × near")
	forwarded := r.run("book", r.target(r.At(distant)), callers(8)).P50Ms
	r.note(forwarded/float64(roundTrip.Milliseconds()), "Forwarded BookRide, in round trips between regions")
	r.fault(onecabv1.LinkFault_LINK_FAULT_DROP)
	r.note(p99()/near, "  peers cut off: × near")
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
		var head, applied int64
		position := `SELECT coalesce(max(position), 0) FROM cursors WHERE region = '` + owner + `'`
		r.sql(owner, position, &head)
		began := time.Now()
		for r.fault(link.fault); applied < head && r.ok(wake.Sleep(r.ctx, 100*time.Millisecond)); {
			r.sql(distant, position, &applied)
		}
		rate := float64(backlog.Count) / time.Since(began).Seconds()
		r.note(rate, "A peer catching up, %s, bookings/s", link.name)
		r.note(rate/backlog.PerSecond, "  %s: × the owner's peak", link.name)
	}
	return r.err
}
