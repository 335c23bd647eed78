package sim

import "time"

// silence is how long a lost message is waited for.
const silence = 2 * second

type route struct{ from, to *region }

// link is one direction between two regions.
type link struct {
	cut bool
	lag time.Duration
}

// send carries the task as a message would travel, and reports whether it arrived.
func (w *world) send(t *task, from, to *region) bool {
	l := w.links[route{from, to}]
	t.sleep(w.between(5*ms, 40*ms+l.lag))
	if l.cut || !from.serving || !to.serving {
		t.sleep(w.between(100*ms, silence))
		return false
	}
	return true
}

// storm lets riders and drivers loose while faults strike. Mild storms matter as
// much as wild ones, since the strongest promises hold only in them.
func (w *world) storm(t *task) {
	faults := []func(){w.delay, w.skew, w.trim, w.handOver}
	severity := w.IntN(4)
	if severity >= 1 {
		faults = append(faults, w.cut, w.isolate, w.mend, w.crash, w.revive)
	}
	if severity >= 2 {
		faults = append(faults, w.failOver, w.failOver, w.splitBrain, w.splitBrain)
	}
	w.stormy, w.bank.faulty = true, !w.oneIn(4)
	w.notify()
	for end := w.now + w.between(4*second, 14*second); w.now < end; {
		pick(w.loop, faults)()
		w.notify()
		t.sleep(w.between(0, 1500*ms))
	}
	w.stormy = false
	if severity >= 1 && w.oneIn(4) {
		w.probeAlone(t, pick(w.loop, w.regions))
	}
	if w.oneIn(6) { // long enough to distrust keys, to lose them, or to lose holds too
		w.leap(t, pick(w.loop, []time.Duration{keyLifetime - time.Hour, keyLifetime, holdLifetime}))
		t.sleep(w.between(0, 2*second))
	}
}

// heal ends all faults but the skew of clocks, and the lag that keeps replays slow.
func (w *world) heal() {
	w.tell("heal")
	for _, l := range w.links {
		l.cut, l.lag = false, min(l.lag, 200*ms)
	}
	w.revive()
	w.notify()
}

func (w *world) anyRoute() route {
	from := pick(w.loop, w.regions)
	return route{from, pick(w.loop, from.peers)}
}

func (w *world) delay() {
	r, lag := w.anyRoute(), w.between(0, pick(w.loop, []time.Duration{300 * ms, 1500 * ms}))
	w.links[r].lag = lag
	w.tell("%s to %s lags by up to %v", r.from.Name, r.to.Name, lag)
}

func (w *world) setCut(r route, cut bool) {
	w.links[r].cut = cut
	w.tell("%s to %s is cut: %v", r.from.Name, r.to.Name, cut)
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

func (w *world) isolate() { w.cutOff(pick(w.loop, w.regions)) }

func (w *world) cutOff(r *region) {
	for _, peer := range r.peers {
		w.setCut(route{r, peer}, true)
		w.setCut(route{peer, r}, true)
	}
}

func (w *world) skew() {
	r := pick(w.loop, w.regions)
	if r.spread = w.between(0, 400*ms); !w.steady {
		r.skew = w.between(-3*second, 3*second)
	}
	w.tell("%s's clocks are off by %v, give or take %v", r.Name, r.offset+r.skew, r.spread)
}

func (w *world) trim() {
	r := pick(w.loop, w.regions)
	r.db.Trim(w.IntN(3))
	w.tell("%s trims its logs", r.Name)
}

func (w *world) crash() {
	if r := pick(w.loop, w.regions); r.running() {
		r.crash()
	}
}

func (w *world) revive() {
	for _, r := range w.regions {
		if !r.running() {
			r.start()
		}
	}
}

func (w *world) handOver() {
	city := pick(w.loop, cities)
	if owner := w.ownerOf(city, pick(w.loop, w.regions)); owner.serving {
		to := pick(w.loop, owner.peers)
		owner.launch(func(t *task) { owner.handOver(t, city, to) })
	}
}

func (w *world) failOver() { w.orderFailover(pick(w.loop, cities), pick(w.loop, w.regions)) }

// splitBrain takes a city from an owner that cannot hear of it.
func (w *world) splitBrain() {
	city := pick(w.loop, cities)
	owner := w.ownerOf(city, pick(w.loop, w.regions))
	w.cutOff(owner)
	w.orderFailover(city, pick(w.loop, owner.peers))
}

func (w *world) orderFailover(city string, to *region) {
	if to.serving {
		to.launch(func(t *task) { to.takeOver(t, city) })
	}
}
