package report

import (
	"fmt"
	"math"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

// All charts share one time axis, in the coordinates that page.html gives its SVGs.
const (
	left, width = 110.0, 880.0
	top, height = 10.0, 100.0
	laneHeight  = 26.0
	// maxBuckets keeps the bars of a long drill wide enough to see.
	maxBuckets = 60
	colours    = 6
)

type charts struct {
	Timeline chart
	Outcomes []chart // a region each
	Latency  chart
	Lag      chart
}

type chart struct {
	Title  string
	Bottom float64
	Shades []box
	Boxes  []box
	Lines  []line
	XTicks []tick
	YTicks []tick
}

type box struct {
	X, Y, W, H float64
	Class, Tip string
}

type line struct{ Name, Class, Path string }

type tick struct {
	At    float64
	Label string
}

// canvas draws one history.
type canvas struct {
	*history.History
	span, bucket time.Duration
}

func draw(h *history.History) charts {
	bucket := max(h.Stopped/maxBuckets, 0).Truncate(time.Second) + time.Second
	c := canvas{h, max(h.Stopped, 0).Truncate(bucket) + bucket, bucket}
	return charts{c.timeline(), c.outcomes(), c.latency(), c.lag()}
}

func round(v float64) float64 { return math.Round(10*v) / 10 }

func (c canvas) x(t time.Duration) float64 {
	return round(left + width*float64(max(0, min(t, c.span)))/float64(c.span))
}

func y(value, most float64) float64 { return round(top + height*(1-value/most)) }

func (c canvas) box(from, until time.Duration, y, h float64, class, tip string) box {
	return box{c.x(from), y, max(round(c.x(until)-c.x(from)), 3), h, class, tip}
}

// roundUp returns a top for an axis, whose half is a round number too.
func roundUp(v float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range []float64{1, 1.2, 1.6, 2, 3, 4, 6, 8} {
			if digit*power >= v {
				return digit * power
			}
		}
	}
}

// frame is an empty chart, with the faults shaded.
func (c canvas) frame(title string, bottom float64) chart {
	ch := chart{Title: title, Bottom: bottom}
	for _, e := range c.Events {
		ch.Shades = append(ch.Shades, c.box(e.Start, e.End, top, bottom-top, kind(e), c.Plan.Describe(e.Step)))
	}
	for at, step := 0.0, math.Ceil(c.span.Seconds()/12); at <= c.span.Seconds(); at += step {
		ch.XTicks = append(ch.XTicks, tick{c.x(time.Duration(at * float64(time.Second))), fmt.Sprintf("%g s", at)})
	}
	return ch
}

func kind(e history.Event) string {
	if e.Do.Moves() {
		return "action"
	}
	return "fault"
}

func (c canvas) plot(title string, most float64, unit string) chart {
	ch := c.frame(title, top+height)
	for _, value := range []float64{0, most / 2, most} {
		ch.YTicks = append(ch.YTicks, tick{y(value, most), fmt.Sprintf("%.6g %s", value, unit)})
	}
	return ch
}

// timeline has a lane for the steps, one for each region's health, and one for verdicts.
func (c canvas) timeline() chart {
	ch := c.frame("Timeline", top+laneHeight*float64(len(c.Regions)+2))
	var lane float64
	next := func(label string) {
		lane = top + laneHeight*float64(len(ch.YTicks))
		ch.YTicks = append(ch.YTicks, tick{lane + laneHeight/2, label})
	}
	mark := func(from, until time.Duration, class, tip string) {
		ch.Boxes = append(ch.Boxes, c.box(from, until, lane+6, laneHeight-12, class, tip))
	}
	next("steps")
	for _, e := range c.Events {
		mark(e.Start, e.End, kind(e), c.Plan.Describe(e.Step))
	}
	for _, region := range c.Regions {
		next(region)
		var since time.Duration
		for i, s := range c.Samples {
			class, tip := health(s, region)
			if _, coming := health(c.Samples[min(i+1, len(c.Samples)-1)], region); coming != tip || i == len(c.Samples)-1 {
				mark(since, s.At, class, tip)
				since = s.At
			}
		}
	}
	next("verdicts")
	for _, conflict := range c.Conflicts {
		mark(conflict.At, conflict.At, "verdict", conflict.Explanation)
	}
	return ch
}

func health(s history.Sample, region string) (class, tip string) {
	status, answered := s.Regions[region]
	switch {
	case !answered:
		return "unanswered", "does not answer"
	case len(status.Unreachable) > 0:
		return "rejected", fmt.Sprint("cannot reach ", status.Unreachable)
	default:
		return "served", "reaches every peer"
	}
}

// buckets tallies the calls that entered at a region, or at any if that is empty.
func (c canvas) buckets(region string) (all []tally) {
	rated := make([][]history.Call, c.span/c.bucket)
	for _, call := range c.Calls {
		if call.Rated() && 0 <= call.Start && call.Start < c.span {
			i := call.Start / c.bucket
			rated[i] = append(rated[i], call)
		}
	}
	for _, calls := range rated {
		all = append(all, tallyOf(calls, func(call history.Call) bool { return region == "" || call.Region == region }))
	}
	return all
}

func (c canvas) outcomes() (all []chart) {
	tallies, busiest := map[string][]tally{}, 1
	for _, region := range c.Regions {
		tallies[region] = c.buckets(region)
		for _, t := range tallies[region] {
			busiest = max(busiest, t.calls())
		}
	}
	most := 2 * math.Ceil(float64(busiest)/2)
	for _, region := range c.Regions {
		ch := c.plot(region, most, "calls")
		for i, t := range tallies[region] {
			from, below := time.Duration(i)*c.bucket, 0
			for _, part := range []struct {
				class string
				n     int
			}{{"served", t.served}, {"rejected", t.rejected}, {"unanswered", t.unanswered}} {
				if below += part.n; part.n > 0 {
					tip := fmt.Sprintf("%d %s, %s", part.n, part.class, percent(t.share(part.n)))
					ch.Boxes = append(ch.Boxes, c.box(from+c.bucket/10, from+c.bucket*9/10, y(float64(below), most), round(height*float64(part.n)/most), part.class, tip))
				}
			}
		}
		all = append(all, ch)
	}
	return all
}

// point is a value at a time. NaN is a gap in its line.
type point struct {
	at    time.Duration
	value float64
}

func (c canvas) lines(title, unit string, names []string, series [][]point) chart {
	var most float64
	for _, points := range series {
		for _, p := range points {
			if p.value > most {
				most = p.value
			}
		}
	}
	most = roundUp(most)
	ch := c.plot(title, most, unit)
	for i, points := range series {
		var path []byte
		pen := 'M'
		for _, p := range points {
			if math.IsNaN(p.value) {
				pen = 'M'
			} else { // with h0, a point between two gaps is still a dot
				path, pen = fmt.Appendf(path, "%c%g %gh0", pen, c.x(p.at), y(p.value, most)), 'L'
			}
		}
		ch.Lines = append(ch.Lines, line{names[i], fmt.Sprint("c", i%colours), string(path)})
	}
	return ch
}

func (c canvas) latency() chart {
	series := make([][]point, 2)
	for i, t := range c.buckets("") {
		for n, p := range []float64{50, 99} {
			value := t.percentile(p)
			if len(t.latencies) == 0 {
				value = math.NaN()
			}
			series[n] = append(series[n], point{time.Duration(i)*c.bucket + c.bucket/2, value})
		}
	}
	return c.lines("Latency of BookRide", "ms", []string{"median", "99th percentile"}, series)
}

func (c canvas) lag() chart {
	series := make([][]point, len(c.Regions))
	for i, region := range c.Regions {
		for _, s := range c.Samples {
			value := math.NaN()
			if status, answered := s.Regions[region]; answered {
				value = status.Lag.Seconds()
			}
			series[i] = append(series[i], point{s.At, value})
		}
	}
	return c.lines("Replication lag", "s", c.Regions, series)
}
