package traffic

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/drill/check"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// A pickup's latitude is its city's place in modelCities.
var (
	modelCities = []string{"bom", "lon", "nyc"}
	modelSite   = plan.Site{Local: true, Regions: []string{"a", "b", "c"}, Owners: map[string]string{"bom": "a", "lon": "b", "nyc": "c"}}
)

var crowd = regexp.MustCompile(`-(rider|driver)-\d+$`)

// rehearse runs a plan's traffic on the model, in fake time.
func rehearse(t *testing.T, p plan.Plan, seed uint64) *history.History {
	h := &history.History{Plan: p, Seed: seed, Run: "drill", Regions: modelSite.Regions, Owners: modelSite.Owners, Stopped: p.Duration}
	owner := h.Owners[p.City]
	for _, s := range p.Timeline {
		h.Events = append(h.Events, history.Event{Step: s, Start: s.At, End: s.At + s.For, Former: owner, TookHold: true})
		if s.Do.Moves() {
			owner = s.To
		}
	}
	synctest.Test(t, func(t *testing.T) {
		h.Began = time.Now()
		people := &Traffic{at: (&model{History: h, sides: map[[2]string]*side{}}).at, history: h, cities: modelCities, pickups: map[string]*onecabv1.Point{}}
		for i, city := range modelCities {
			people.pickups[city] = client.Point(float64(i), 0)
		}
		ctx, cancel := context.WithTimeout(t.Context(), p.Duration)
		defer cancel()
		people.Run(ctx)
	})
	return h
}

// bookedOnBothSides reports whether a rider was given two bookings in one isolation,
// on its two sides. No reconciler can pass that over.
func bookedOnBothSides(h *history.History) bool {
	return slices.ContainsFunc(h.Events, func(e history.Event) bool {
		sides := map[bool]bool{}
		for _, c := range h.Calls {
			if e.Do == plan.Isolate && c.Manner == history.Waiting && c.Outcome == history.OK && e.Start < c.Start && c.End < e.End {
				sides[c.Region == e.Region] = true
			}
		}
		return len(sides) == 2
	})
}

// ONECAB_DRILL_SEEDS sweeps more seeds.
func TestEveryBuiltInDrillMakesEnoughTrafficWithAnySeed(t *testing.T) {
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("ONECAB_DRILL_SEEDS"), "4"), 10, 64)
	require.NoError(t, err)
	for _, name := range plan.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := uint64(345275); seed < 345275+seeds; seed++ {
				p, err := plan.Load(name, seed)
				require.NoError(t, err)
				p, err = p.Place(modelSite)
				require.NoError(t, err)
				h, which := rehearse(t, p, seed), fmt.Sprint("seed ", seed)
				if p.Expect.MinConflicts > 0 {
					assert.True(t, bookedOnBothSides(h), which)
				}

				// The verdict must not rest on the crowd, and so on the seed.
				h.Calls = slices.DeleteFunc(h.Calls, func(c history.Call) bool { return crowd.MatchString(c.Caller()) })
				if step := p.Timeline[0]; step.Alarm == "CANNOT_COMMIT" {
					assert.True(t, slices.ContainsFunc(h.Calls, func(c history.Call) bool {
						return c.Rated() && c.Failed() && c.Region == step.Region && c.City == p.City && c.Manner == history.Waiting
					}), "%s: no failure for the region to count", which)
				}
				h.Plan.Expect.MinConflicts, h.Plan.Expect.MaxOverstated = 0, nil // the model has no reconciler, and no status
				result := check.Judge(h)
				assert.Empty(t, result.Doubts, which)
				assert.Equal(t, check.Pass, result.Promises[6].Verdict, which)
			}
		})
	}
}
