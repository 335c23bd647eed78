package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

// onePayment is P5, judged by the provider's ledger alone. Drills charge no fees,
// so exactly the completed rides are paid for.
func (j *judge) onePayment(p *Promise) {
	if !j.Cards {
		p.Verdict = Unchecked
		return
	}
	ledger := map[string][]history.Intent{}
	for id := range j.stored {
		ledger[id] = nil
	}
	for _, intent := range j.Intents {
		ledger[intent.Metadata.BookingID] = append(ledger[intent.Metadata.BookingID], intent)
	}
	p.Examined = len(ledger)
	for _, id := range slices.Sorted(maps.Keys(ledger)) {
		var holds, charges, held []string
		for _, intent := range ledger[id] {
			if intent.CaptureMethod == "manual" {
				holds = append(holds, intent.ID)
			}
			if intent.Received > 0 {
				charges = append(charges, intent.ID)
			}
			if intent.Held() {
				held = append(held, intent.ID)
			}
		}
		b, exists := j.stored[id]
		calls := few(where(j.about[id], func(c history.Call) bool {
			return c.Op == history.Book || c.Op == history.Cancel || c.Op == history.Complete
		}))
		switch {
		case len(charges) > 1:
			p.broken(calls, "%s was charged more than once: %s", id, strings.Join(charges, " and "))
		case len(holds) > 1:
			p.broken(calls, "%s has more than one hold: %s", id, strings.Join(holds, " and "))
		case !exists:
			p.broken(calls, "The provider has %s for %s, which no region has", ledger[id][0].ID, id)
		case len(held) > 0 && b.State.Ended():
			p.broken(calls, "%s is %s, but its hold %s was left behind", id, b.State, held[0])
		case len(holds) == 0 && b.Driver != "":
			p.broken(calls, "%s got a driver without a hold", id)
		case len(charges) == 0 && b.State == history.Completed:
			p.broken(calls, "%s was completed and never charged", id)
		case len(charges) > 0 && b.State != history.Completed:
			p.broken(calls, "%s is %s, but was charged: %s", id, b.State, charges[0])
		case len(held) > 0: // its ride is open, which is a doubt already
			p.Verdict = Inconclusive
		}
	}
}
