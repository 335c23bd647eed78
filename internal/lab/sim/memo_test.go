package sim

import (
	"reflect"
	"slices"

	"github.com/onecab/onecab/internal/core/ledger"
)

// memoCommits is how many commits a memo lasts, so that some begin in mid-ride.
const memoCommits = 32

// audited is a region's database. What a node's memo would have answered in its
// place must be the same.
type audited struct{ *region }

func (a audited) Open(keys ledger.Keys) (ledger.State, []ledger.Entry, error) {
	if a.commits%memoCommits == 0 {
		a.memo = ledger.NewMemo()
	}
	a.commits++
	state, entries, err := a.db.Open(keys)
	a.audit(keys, entries)
	return state, entries, err
}

func (a audited) Load(keys ledger.Keys) ([]ledger.Entry, error) {
	entries, err := a.db.Load(keys)
	a.audit(keys, entries)
	return entries, err
}

func (a audited) audit(keys ledger.Keys, truth []ledger.Entry) {
	recalled, unknown := a.memo.Recall(keys)
	stored, _ := a.db.Load(unknown)
	a.memo.Learn(unknown, stored)
	if answer := slices.Concat(recalled, stored); !includes(answer, truth) || !includes(truth, answer) {
		a.w.violate("memo", "%s recalls %d entries for %v, which differ from the %d stored", a.Name, len(answer), keys, len(truth))
	}
}

func includes(all, some []ledger.Entry) bool {
	return !slices.ContainsFunc(some, func(e ledger.Entry) bool {
		return !slices.ContainsFunc(all, func(other ledger.Entry) bool { return e.Booking == other.Booking && reflect.DeepEqual(e, other) })
	})
}
