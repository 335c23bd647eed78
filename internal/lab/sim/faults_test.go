package sim

import (
	"slices"
	"time"
)

// storm lets riders and drivers loose while faults strike. Mild storms matter as
// much as wild ones, since the strongest promises hold only in them.
func (w *world) storm(last bool) {
	faults := []func(){w.delay, w.backlog, w.skew, w.trim, w.handOver}
	severity := w.IntN(4)
	if severity == 0 {
		w.backlogEverywhere()
	}
	if severity >= 1 {
		faults = append(faults, w.cut, w.isolate, w.mend, w.crash, w.revive, w.pause)
	}
	if severity >= 2 {
		faults = append(faults, w.failOver, w.failOver, w.splitBrain, w.splitBrain)
	}
	// One disaster at most strikes, some time after the backups.
	disaster := pick(w.loop, []func(){w.restore, w.loseRedis, w.loseRedis, w.loseRedis})
	if last && w.oneIn(3) {
		disaster = pick(w.loop, []func(){func() { w.lose(pick(w.loop, w.regions)) }, func() { w.loseInMidFetch = true }})
	}
	for _, r := range w.regions {
		r.backup = r.db.Backup()
	}
	w.stormy, w.bank.faulty = true, !w.oneIn(4)
	length := w.between(4*second, 14*second)
	for end, disasterAt := w.now+length, w.now+w.between(0, length); w.now < end; w.sleep(w.between(0, 1500*ms)) {
		pick(w.loop, faults)()
		if r := pick(w.loop, w.regions); w.oneIn(2) {
			r.backup = r.db.Backup()
		}
		if disaster != nil && w.now >= disasterAt {
			disaster()
			disaster = nil
		}
	}
	w.stormy = false
	if severity >= 1 && w.oneIn(4) {
		w.probeAlone(pick(w.loop, w.living()))
	}
	if w.oneIn(6) { // long enough to distrust keys, to lose them, or to lose holds too
		w.leap(pick(w.loop, []time.Duration{keyLifetime - time.Hour, keyLifetime, holdLifetime}))
		w.sleep(w.between(0, 2*second))
	}
}

// heal ends all faults but the skew of clocks, and the lag that keeps replays slow.
func (w *world) heal() {
	w.tell("heal")
	for _, l := range w.links {
		*l = link{lag: min(l.lag, 200*ms), backlog: min(l.backlog, 200*ms)}
	}
	w.revive()
}

func (w *world) anyRoute() route {
	from := pick(w.loop, w.living())
	return route{from, pick(w.loop, from.peers)}
}

func (w *world) delay() {
	r, lag := w.anyRoute(), w.between(0, pick(w.loop, []time.Duration{300 * ms, maxLag}))
	w.links[r].lag = lag
	w.tell("%s to %s lags by up to %v", r.from.name, r.to.name, lag)
}

const maxLag = 1500 * ms

func (w *world) backlog() {
	r, backlog := w.anyRoute(), w.between(0, 900*ms)
	w.links[r].backlog = backlog
	w.tell("%s's streams reach %s %v late", r.from.name, r.to.name, backlog)
}

// backlogEverywhere leaves a barrier just enough time, and each region as stale as that allows.
func (w *world) backlogEverywhere() {
	backlog := w.between(250*ms, 400*ms)
	for _, l := range w.links {
		*l = link{backlog: backlog}
	}
	w.tell("all streams are %v late", backlog)
}

func (w *world) setCut(r route, cut bool) {
	w.links[r].cut = cut
	w.tell("%s to %s is cut: %v", r.from.name, r.to.name, cut)
}

func (w *world) cut() {
	r := w.anyRoute()
	w.setCut(r, true)
	if w.oneIn(2) {
		w.setCut(route{r.to, r.from}, true)
	} else {
		w.reached["one-way cut"]++
	}
}

func (w *world) mend() {
	r := w.anyRoute()
	w.setCut(r, false)
	w.setCut(route{r.to, r.from}, false)
}

func (w *world) isolate() { w.cutOff(pick(w.loop, w.living())) }

func (w *world) cutOff(r *region) {
	for _, peer := range r.peers {
		w.setCut(route{r, peer}, true)
		w.setCut(route{peer, r}, true)
	}
}

func (w *world) skew() {
	if r := pick(w.loop, w.regions); !w.steady {
		r.skew = w.between(-3*second, 3*second)
		w.tell("%s's clock is off by %v", r.name, r.offset+r.skew)
	}
}

func (w *world) trim() {
	r := pick(w.loop, w.regions)
	r.db.Trim(w.IntN(3))
	w.tell("%s trims its logs", r.name)
}

func (w *world) crash() {
	if r := pick(w.loop, w.regions); len(r.nodes) > 0 && w.oneIn(2) {
		pick(w.loop, r.nodes).crash()
	} else {
		r.crash()
	}
}

func (w *world) revive() {
	for _, r := range w.regions {
		r.startNodes()
	}
}

// pause freezes a node, often for longer than its lease.
func (w *world) pause() {
	if r := pick(w.loop, w.regions); len(r.nodes) > 0 {
		n, length := pick(w.loop, r.nodes), w.between(0, 6*second)
		n.pausedUntil = w.now + length
		w.tell("%s's node %s freezes for %v", r.name, n.id, length)
	}
}

func (w *world) loseRedis() {
	r := pick(w.loop, w.regions)
	r.redis.flush()
	w.tell("%s loses its Redis", r.name)
}

// restore puts a region's database back to a backup. It serves on that until the heal.
func (w *world) restore() {
	r := pick(w.loop, w.regions)
	r.crash()
	w.tell("%s is restored to position %d, from %d", r.name, r.backup.Cursors[r.name].Position, r.head().Position)
	w.reached["restore"]++
	*r.db, r.restoredAt, r.needsRecovery = *r.backup.Backup(), w.now, true
	w.check.forgot(r)
	r.startNodes()
	if w.oneIn(2) { // an operator gives it a city too soon
		w.spawn(func() {
			w.sleep(w.between(0, 2*second))
			w.orderHandover(pick(w.loop, cities), r)
		})
	}
}

func (w *world) lose(r *region) {
	r.crash()
	w.tell("%s is lost for good", r.name)
	w.reached["region lost for good"]++
	r.lost = true
	for _, peer := range r.peers {
		peer.peers = slices.DeleteFunc(slices.Clone(peer.peers), func(other *region) bool { return other == r })
	}
	w.check.forgot(r)
}
