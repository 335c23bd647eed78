package stripe

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/onecab/onecab/internal/region/payment/provider"
)

const (
	// burstShare of a second's calls may leave at once. The steady rate is lower by as
	// much, so that no second sees more than the limit.
	burstShare = 0.04
	// Each refusal multiplies the rate by refusalCut. It does not go below deepestCut of the rate
	// at which the call was sent, as a whole burst may be refused before the first cut has any
	// effect.
	refusalCut, deepestCut = 0.9, 0.5
	slowestRate            = 1.0
	// After a cut the rate regains a quarter of itself, or of typicalRate if that is
	// more, in regainTime.
	regainTime  = 8 * time.Second
	typicalRate = 25.0
)

var errNoTurn = fmt.Errorf("%w: it was not sent", provider.ErrThrottled)

// adaptiveRate is the rate at which one endpoint may be called. Stripe's limit is for the
// whole account, so each region finds its share from the refusals, as TCP does. Regions need
// not coordinate, and one that is busy alone gets the whole limit.
type adaptiveRate struct {
	ceiling float64
	cutTo   float64
	cutAt   time.Time // zero before the first refusal
}

// at rises slowly at first, to stay near the rate that was refused, and then fast.
func (a *adaptiveRate) at(now time.Time) float64 {
	if a.cutAt.IsZero() {
		return a.ceiling
	}
	t := now.Sub(a.cutAt).Seconds() / regainTime.Seconds()
	return min(a.cutTo+t*t*max(a.cutTo, typicalRate)/4, a.ceiling)
}

func (a *adaptiveRate) refused(now time.Time, sentAtRate float64) {
	current := a.at(now)
	a.cutTo, a.cutAt = min(max(current*refusalCut, sentAtRate*deepestCut, slowestRate), current), now
}

// pacer spaces the calls to one endpoint.
type pacer struct {
	turn    chan struct{} // full while the first in line waits for the limiter
	urgent  atomic.Int32  // how many in line
	limiter *rate.Limiter

	mu           sync.Mutex
	adaptiveRate adaptiveRate
}

func newPacer(callsPerSecond float64) *pacer {
	ceiling := callsPerSecond * (1 - burstShare)
	return &pacer{turn: make(chan struct{}, 1), limiter: rate.NewLimiter(rate.Limit(ceiling), 1), adaptiveRate: adaptiveRate{ceiling: ceiling}}
}

// wait returns when a call may leave, with the rate in force. A call that is not
// urgent gives its place up to any that is.
func (p *pacer) wait(ctx context.Context) (perSecond float64, err error) {
	urgent := provider.IsUrgent(ctx)
	if urgent {
		p.urgent.Add(1)
		defer p.urgent.Add(-1)
	}
	givesWay := func() bool { return !urgent && p.urgent.Load() > 0 }
	if givesWay() {
		return 0, errNoTurn
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return 0, errNoTurn
	}
	p.mu.Lock()
	perSecond = p.adaptiveRate.at(time.Now())
	p.mu.Unlock()
	p.limiter.SetLimit(rate.Limit(perSecond))
	p.limiter.SetBurst(int(min(perSecond*burstShare, idleConnections)) + 1)
	if givesWay() || p.limiter.Wait(ctx) != nil {
		return 0, errNoTurn
	}
	return perSecond, nil
}

func (p *pacer) refused(sentAtRate float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adaptiveRate.refused(time.Now(), sentAtRate)
}
