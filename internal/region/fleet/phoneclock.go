package fleet

import "time"

// micros is a Unix time or a duration in microseconds. Unlike a time.Duration, it
// holds the error of a clock that is centuries out.
type micros int64

const second = micros(time.Second / time.Microsecond)

func microsOf(t time.Time) micros { return micros(t.UnixMicro()) }

func (m micros) abs() micros { return max(m, -m) }

const (
	// maxUsualLag is how old a fix may be before its phone's clock comes into doubt.
	maxUsualLag = 5 * second
	// trial is how long a clock that is behind must be seen to run before it is believed.
	trial = 3 * second
	// earliestSetClock is in 2001. A phone that reports an earlier time has not set its clock.
	earliestSetClock = 1e9 * second
)

// phoneClock is what the region has learned of one phone's clock.
//
// One late report looks just like one from a clock that was set back. They differ over
// time: such a clock keeps pace with ours, while a backlog drains faster and a repeated
// fix stands still.
type phoneClock struct {
	ahead micros // of the region's clock
	// The report that began a trial: its own time, and when it came. Zero if there is none.
	trialRecorded, trialBegan micros
}

// read turns a report's own time into the region's, which is never after now.
func (c *phoneClock) read(recorded, now micros) micros {
	lag, waited := now-(recorded-c.ahead), now-c.trialBegan
	switch {
	case lag <= maxUsualLag:
		*c = phoneClock{ahead: max(c.ahead, recorded-now)}
	case recorded == c.trialRecorded: // a repeat says nothing of the clock
	case c.ahead > maxUsualLag && (now-recorded).abs() < 2*second: // it has been put right
		*c = phoneClock{ahead: max(0, recorded-now)}
	case c.trialBegan != 0 && waited < trial:
	case c.trialBegan != 0 && (recorded-c.trialRecorded-waited).abs() < waited/2:
		*c = phoneClock{ahead: recorded - now}
	default:
		c.trialRecorded, c.trialBegan = recorded, now
	}
	return recorded - c.ahead
}
