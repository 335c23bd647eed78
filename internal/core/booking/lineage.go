package booking

import "slices"

// Lineage holds a tag for each write that led to a version, its own last. A vector only
// counts them, and a restored database counts its lost writes again: the tags tell the
// new writes from the old.
type Lineage []uint32

// tagWrite adds the write that made b to its lineage.
func (b *Booking) tagWrite() {
	// The time tells two writes with one count apart. The odd factors spread the rest.
	tag := uint32(b.Change.Time.UnixMicro()) + uint32(b.Vector.Sum())*0x9e3779b1 + uint32(b.Change.Epoch)*0x85ebca6b + uint32(b.Change.Kind)*0xc2b2ae35
	b.Lineage = append(slices.Clip(b.Lineage), tag)
}

func (l Lineage) join(other Lineage) Lineage {
	joined := slices.Concat(l, other)
	slices.Sort(joined)
	return slices.Compact(joined)
}

// Supersedes reports whether b makes other, a version of the same booking, obsolete:
// whether it is the same or follows from it. If neither does, the two are a fork.
func (b *Booking) Supersedes(other *Booking) bool {
	switch {
	case !b.Vector.Covers(other.Vector):
		return false
	case other.Vector.Covers(b.Vector):
		return b.Change.Kind == other.Change.Kind && b.Change.Time.Equal(other.Change.Time)
	case len(b.Lineage) >= int(b.Vector.Sum()) && len(other.Lineage) > 0:
		return slices.Contains(b.Lineage, other.Lineage[len(other.Lineage)-1])
	}
	// Nodes of format 1 write no lineage. A fork then shows only if b lacks something that
	// every successor of other would keep: an accepted offer, or its finality.
	forgotten := func(t Turn) bool { return t.wasAccepted() && !b.turn(t.Driver, t.OfferID).wasAccepted() }
	return !slices.ContainsFunc(other.Turns, forgotten) && b.finality() >= other.finality()
}

// finality is the part of progress that never goes back.
func (b *Booking) finality() int {
	switch p := b.progress(); {
	case p == progressCompleted:
		return 2
	case p >= progressCalledOff:
		return 1
	default:
		return 0
	}
}
