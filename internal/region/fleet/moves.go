package fleet

import (
	"context"
	"time"
)

// maxMoves bounds the moves that wait to be sent. Dropping one may cost a rider one offer that
// nobody answers.
const maxMoves = 65536

// Move is word that a driver has begun to work in a city, or gone offline.
type Move struct {
	Driver string
	City   string // empty for offline
	Time   time.Time
}

// Moves delivers the moves that this node has seen, for the other regions.
func (f *Fleet) Moves() <-chan Move { return f.moves }

func (f *Fleet) noteMove(m Move) {
	select {
	case f.moves <- m:
	default:
	}
}

// Learn stores the moves that another region has seen, unless this one knows of
// something later. For each it returns the city that its driver is now in, or "".
func (f *Fleet) Learn(ctx context.Context, moves ...Move) (cities []string, err error) {
	reports, heard := make([]report, len(moves)), microsOf(f.now())
	for i, m := range moves {
		departure := &presence{asOf: min(microsOf(m.Time), heard), city: m.City}
		reports[i] = report{Beat: Beat{Pool: Pool{City: m.City}, Driver: m.Driver}, heard: heard, departure: departure}
	}
	return f.submit(ctx, reports)
}
