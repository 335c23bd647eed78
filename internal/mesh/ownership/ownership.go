// Package ownership moves cities between regions, by handover or by failover, and
// repairs a region whose database was restored.
package ownership

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/storage"
)

// fetchTimeout bounds the fetch before a move. A target that is further behind than
// that goes on catching up through the log.
const fetchTimeout = time.Minute

// RefusedError means that an operation was not carried out, and says why.
type RefusedError struct{ error }

func refuse(format string, args ...any) error { return &RefusedError{fmt.Errorf(format, args...)} }

// Mover changes who owns what, on behalf of one region.
type Mover struct {
	DB         storage.Database
	Mesh       *peer.Mesh
	Replicator *replication.Replicator
	Scheduler  sched.Scheduler
}

// announce tells the peers of new tenures sooner than the next ping would.
func (m *Mover) announce(ctx context.Context, what string, tenures ...ledger.Tenure) {
	for _, t := range tenures {
		slog.Info(what, "city", t.City, "owner", t.Owner, "epoch", t.Epoch)
	}
	// If the commit was a retry of one that went unconfirmed, it changed nothing and so did
	// not refresh the node's tenures.
	_ = m.DB.Ledger.RefreshTenures(ctx)
	m.Mesh.Each(func(p *peer.Peer) { _ = p.Announce(ctx) })
}
