package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/bench"
)

const product = "onecab"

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

// compare notes a path's rate, and its ratio to another's. The two take turns, so
// that both meet the same machine and the same stored bookings.
func (r *rig) compare(name, against string, path, base func() float64) error {
	var rate, baseRate float64
	for _, turn := range []bool{true, false, false, true} {
		if turn {
			baseRate += base() / 2
		} else {
			rate += path() / 2
		}
	}
	r.note(rate, "%s", name)
	r.note(rate/baseRate, "  %s: × %s", name, against)
	return r.err
}

// rate returns a measurement for compare, which takes it twice.
func (r *rig) rate(workload string, target bench.Target, o bench.Options) func() float64 {
	r.run(workload, target, lasting(warmUp, o))
	return func() float64 { return r.run(workload, target, lasting(r.duration/2, o)).PerSecond }
}

func (r *rig) overHTTP() error {
	transport := &http.Transport{MaxIdleConnsPerHost: 512, DisableCompression: true}
	defer transport.CloseIdleConnections()
	conn := bench.HTTP{Client: &http.Client{Transport: transport}, URL: r.Regions[owner].HTTP, Token: r.Tokens.Backend}
	return r.compare("BookRide/s over HTTP", "gRPC",
		r.rate("book", bench.NewTarget(conn, city, r.outline), callers(512)), r.rate("book", r.target(r.At(owner)), callers(512)))
}

func (r *rig) trips() error {
	node := r.target(r.At(owner))
	return r.compare("Whole trips/s", "BookRide", r.rate("trip", node, callers(512)), r.rate("book", node, callers(512)))
}

// light measures the calls that commit nothing, against the ceiling.
func (r *rig) light() error {
	node, top := r.target(r.At(owner)), r.rate("book", r.baseline(ceiling), callers(512))
	single, batched := callers(512), callers(8)
	single.Name, batched.Name, batched.Batch = "bench-onefleet", "bench-onefleet", 500
	return cmp.Or(
		r.compare("GetBooking/s", "the ceiling", r.rate("read", node, callers(512)), top),
		r.compare("Heartbeats/s, 100,000 drivers", "the ceiling", r.rate("heartbeat", node, single), top),
		r.compare("Positions/s, 500 to a call", "the ceiling", r.rate("heartbeat", node, batched), top))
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
