package booking

// A revision is a count of writes on top of a base that the latest tenure sets. A
// new owner cannot know how much the old one wrote, so it starts above all that
// the old one can have: revision 202008 is the eighth write, under epoch 202.
const (
	// revisionsPerEpoch is over twice the number of writes in a ride with maxTurns offers.
	revisionsPerEpoch = 1000
	// lastRankedEpoch is the last epoch with a base of its own, so that a revision fits an
	// int32. It takes some 21,000 moves of one city to reach. Later epochs share its base.
	lastRankedEpoch Epoch = 2_100_000
	maxBase               = int32(lastRankedEpoch) * revisionsPerEpoch
)

// Older nodes take the sum of the vector for the revision, and drop the fields
// that they do not know. So the base is also stored as writes under the epochs
// below 100, which no tenure has: those nodes then keep it, and count on from it.
// maxPadding, which lasts for 166 moves, bounds what that adds to a version.
const maxPadding = 16 * maxWrites

// base returns the revision above which writes under e count. In a city's first
// tenure they count from 1.
func (e Epoch) base() int32 {
	if e < 2*generation {
		return 0
	}
	return int32(min(e, lastRankedEpoch)) * revisionsPerEpoch
}

// Revision orders a booking's versions for clients: it grows with every write,
// and across a fork it is higher on the side of the later tenure.
func (b *Booking) Revision() int32 { return b.Base + b.Vector.Sum() }

// StoredSum returns the sum of the vector as it is stored. Every release computes the same sum
// for a version, so a row's compare-and-set uses it.
func (b *Booking) StoredSum() int32 { return min(b.Base, maxPadding) + b.Vector.Sum() }

// padding returns the base as writes.
func (b *Booking) padding() (v Vector) {
	for rest := min(b.Base, maxPadding); rest > 0; rest -= maxWrites {
		v = append(v, Writes{Epoch(len(v) + 1), min(rest, maxWrites)})
	}
	return v
}

func (w Writes) isPadding() bool {
	return w.Epoch > 0 && w.Epoch < generation && w.Count > 0 && w.Count <= maxWrites
}
