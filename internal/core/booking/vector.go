package booking

import (
	"cmp"
	"slices"
)

// Epoch is a fencing epoch: 100 × generation + the owner's region number, so
// two regions never write under the same one.
type Epoch int32

// MaxRegionNumber is the highest region number that an epoch can carry.
const MaxRegionNumber = 99

const generation = MaxRegionNumber + 1

// RegionNumber returns the number of the region that writes under e.
func (e Epoch) RegionNumber() int32 { return int32(e % generation) }

// Next returns the epoch under which a region takes a city over from e. The
// zero epoch's successor is a city's first.
func (e Epoch) Next(regionNumber int32) Epoch {
	return (e/generation+1)*generation + Epoch(regionNumber)
}

// Vector is a version vector, sorted by epoch.
type Vector []Writes

// Writes counts the changes made to a booking under one epoch.
type Writes struct {
	Epoch Epoch
	Count int32
}

// Covers reports whether v has seen every write that other has.
func (v Vector) Covers(other Vector) bool {
	return !slices.ContainsFunc(other, func(w Writes) bool { return v.Count(w.Epoch) < w.Count })
}

// Count returns the number of writes under epoch.
func (v Vector) Count(epoch Epoch) int32 {
	if i, ok := v.find(epoch); ok {
		return v[i].Count
	}
	return 0
}

// Sum returns the number of writes under all epochs.
func (v Vector) Sum() (sum int32) {
	for _, w := range v {
		sum += w.Count
	}
	return sum
}

func (v Vector) find(epoch Epoch) (int, bool) {
	return slices.BinarySearchFunc(v, epoch, func(w Writes, e Epoch) int { return cmp.Compare(w.Epoch, e) })
}

func (v Vector) bump(epoch Epoch) Vector {
	return v.join(Vector{{epoch, v.Count(epoch) + 1}})
}

// join returns the least vector that covers both.
func (v Vector) join(other Vector) Vector {
	joined := slices.Clone(v)
	for _, w := range other {
		if i, ok := joined.find(w.Epoch); ok {
			joined[i].Count = max(joined[i].Count, w.Count)
		} else {
			joined = slices.Insert(joined, i, w)
		}
	}
	return joined
}
