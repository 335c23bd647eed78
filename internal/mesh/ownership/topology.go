package ownership

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// nodesAsked is how many of a target's nodes are asked for their topology. Calls to a
// region go to its nodes in turn, and they differ while they are restarted one by one.
const nodesAsked = 16

// requireCity refuses a region whose topology lacks the city: it would own the city but could
// book no ride in it.
func requireCity(digests map[string]string, region, city string) error {
	if _, has := digests[city]; !has {
		return refuse("the topology of %s lacks %s: add the city, and restart all the region's nodes; nothing has changed", region, city)
	}
	return nil
}

func (m *Mover) requireCityHere(t ledger.Tenure) error {
	if t.Owner == m.DB.Ledger.Region() { // so there is nothing to take
		return nil
	}
	return requireCity(m.Mesh.CityDigests(), m.DB.Ledger.Region(), t.City)
}

func (m *Mover) requireCityAt(ctx context.Context, to *peer.Peer, city string) error {
	client, err := to.Client()
	if err != nil {
		return unreachable(to)
	}
	ctx, cancel := m.Scheduler.WithTimeout(ctx, peer.Silence)
	defer cancel()
	var failures, refusals [nodesAsked]error
	asking := sched.NewGroup(m.Scheduler)
	for i := range nodesAsked {
		asking.Go(func() {
			report, err := client.Ping(ctx, &peerv1.PingRequest{})
			if failures[i] = err; err == nil { // a node that is sick or stopping takes no rides either
				refusals[i] = requireCity(report.GetCityDigests(), to.Name, city)
			}
		})
	}
	asking.Wait()
	if err := cmp.Or(refusals[:]...); err != nil || slices.Contains(failures[:], nil) {
		return err
	}
	return notReady(to, failures[0])
}

func unreachable(to *peer.Peer) error {
	return refuse("%s is unreachable from the city's owner; nothing has changed", to.Name)
}

func notReady(to *peer.Peer, cause error) error {
	return refuse("%s is not ready to take the city: %s; nothing has changed", to.Name, status.Convert(cause).Message())
}
