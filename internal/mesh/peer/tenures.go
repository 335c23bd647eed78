package peer

import (
	"context"
	"maps"
	"slices"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// Tenures returns the tenures to route by, which the caller must not change: the stored
// ones, and any news that the region has been unable to store.
func (m *Mesh) Tenures() ledger.Tenures {
	stored, unstored := m.db.Ledger.Tenures(), m.unstored.Load()
	if unstored == nil {
		return stored
	}
	news := higher(*unstored, stored)
	if len(news) == 0 {
		m.unstored.CompareAndSwap(unstored, nil)
		return stored
	}
	known := maps.Clone(stored)
	for _, t := range news {
		known[t.City] = t
	}
	return known
}

func higher(tenures []ledger.Tenure, than ledger.Tenures) []ledger.Tenure {
	return slices.DeleteFunc(slices.Clone(tenures), func(t ledger.Tenure) bool { return !t.Valid() || t.Epoch <= than[t.City].Epoch })
}

// Learn stores those of some tenures that are higher than the stored ones. If it cannot,
// the node still routes by them, so that a sick region passes on the calls of a city that
// was taken from it.
func (m *Mesh) Learn(ctx context.Context, tenures ...ledger.Tenure) error {
	news := higher(tenures, m.db.Ledger.Tenures())
	if len(news) == 0 {
		return nil
	}
	err := m.Ready()
	if err == nil {
		err = m.db.Ledger.Commit(ctx, &ledger.LearnTenures{Tenures: news})
	}
	if err == nil {
		err = m.db.Ledger.RefreshTenures(ctx) // in case another node stored them first
	}
	if err != nil {
		m.keepUnstored(news)
	}
	return err
}

func (m *Mesh) keepUnstored(tenures []ledger.Tenure) {
	m.keeping.Lock()
	defer m.keeping.Unlock()
	known := maps.Clone(m.Tenures())
	// The region serves a city only once its database says so.
	news := slices.DeleteFunc(higher(tenures, known), func(t ledger.Tenure) bool { return t.Owner == m.self.Name })
	if len(news) == 0 {
		return
	}
	for _, t := range news {
		known[t.City] = t
	}
	m.unstored.Store(new(higher(known.Sorted(), m.db.Ledger.Tenures())))
	m.hub.NotifyHere(wake.Routes)
}

// Knows reports whether the peer has said that it has stored a city's epoch, or a later one.
func (p *Peer) Knows(city string, epoch booking.Epoch) bool {
	return p != nil && slices.ContainsFunc(p.Status().Report.GetTenures(), func(t *peerv1.Tenure) bool {
		return t.GetCity() == city && booking.Epoch(t.GetEpoch()) >= epoch
	})
}
