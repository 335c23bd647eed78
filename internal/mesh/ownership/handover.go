package ownership

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// HandOver gives one of the region's cities to a peer. The city's writes are
// frozen while the peer fetches, so nothing is lost and nothing forks. Whatever
// fails, or dies, the freeze lapses and exactly one region serves.
func (m *Mover) HandOver(ctx context.Context, city string, to *peer.Peer) (ledger.Tenure, error) {
	if err := m.requireCityAt(ctx, to, city); err != nil {
		return ledger.Tenure{}, err
	}
	// A first fetch, with the city still open, leaves little for the frozen one.
	if _, err := m.askToPrepare(ctx, to, fetchTimeout); err != nil {
		return ledger.Tenure{}, err
	}
	// A target that was restored a moment ago has no alarm yet.
	if restored, err := m.Replicator.WasRestored(ctx, to); err != nil {
		return ledger.Tenure{}, notReady(to, err)
	} else if restored {
		return ledger.Tenure{}, refuse("the database of %s was restored, so first run onecab region recover %[1]s; nothing has changed", to.Name)
	}
	// From here on the caller's going away must not leave the city waiting.
	ctx, cancel := m.Scheduler.WithTimeout(context.WithoutCancel(ctx), 2*ledger.MaxFreeze)
	defer cancel()
	freeze := &ledger.FreezeCity{City: city}
	if err := m.DB.Ledger.Commit(ctx, freeze); err != nil {
		return ledger.Tenure{}, err
	}
	number, err := m.askToPrepare(ctx, to, freeze.Frozen.FrozenUntil.Sub(m.DB.Ledger.Now()))
	if err != nil {
		return ledger.Tenure{}, errors.Join(err, m.DB.Ledger.Commit(ctx, &ledger.ThawCity{Frozen: freeze.Frozen}))
	}
	cede := &ledger.CedeCity{Frozen: freeze.Frozen, To: to.Name, ToNumber: number}
	if err := m.DB.Ledger.Commit(ctx, cede); errors.Is(err, ledger.ErrFreezeLapsed) {
		return ledger.Tenure{}, &RefusedError{err}
	} else if err != nil {
		return ledger.Tenure{}, err
	}
	m.announce(ctx, "handed a city over", cede.Result)
	return cede.Result, nil
}

func (m *Mover) askToPrepare(ctx context.Context, to *peer.Peer, timeout time.Duration) (number int32, err error) {
	client, err := to.Client()
	if err != nil {
		return 0, unreachable(to)
	}
	ctx, cancel := m.Scheduler.WithTimeout(ctx, timeout)
	defer cancel()
	res, err := client.PrepareHandover(ctx, &peerv1.PrepareHandoverRequest{})
	if err != nil {
		return 0, notReady(to, err)
	}
	return res.GetRegionNumber(), nil
}

// gapAlarms mean that the region lacks writes that its cursors have already passed, so no
// ordinary fetch brings them.
var gapAlarms = []string{replication.AlarmRestored, replication.AlarmUnapplied, ledger.AlarmUnreadable}

// Prepare is the target's part of a handover: it fetches all that the owner holds.
func (m *Mover) Prepare(ctx context.Context, owner *peer.Peer) (number int32, err error) {
	if number, err = m.Mesh.Number(); err != nil {
		return 0, err
	}
	if _, err = m.Replicator.Fetch(ctx, owner, false); err != nil {
		return 0, err
	}
	gaps, err := m.DB.Alarms.RaisedKinds(ctx, gapAlarms...)
	if len(gaps) > 0 {
		return 0, fmt.Errorf("it lacks bookings (%s), so first run onecab region recover %s", strings.Join(gaps, ", "), m.DB.Ledger.Region())
	}
	return number, err
}
