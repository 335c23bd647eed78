package heal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestFailoverPreviewsFencesAndFailsBack(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	trip := assign(c.In(india), "on board", "key", "driver").begin()
	c.awaitCopy(europe, c.In(india).Book("bom", "waiting", "key"))
	require.Contains(t, c.operate("city", "failover", "bom", "--to", europe, "--dry-run"), "onecab city move bom --to eu-west-1")

	c.Isolate(india)
	tail := c.In(india).Book("bom", "unreplicated", "key")
	require.Contains(t, c.refused("city", "move", "bom", "--to", europe), "onecab city failover bom --to eu-west-1")
	preview := c.operate("region", "failover", india, "--to", europe, "--dry-run")
	require.Regexp(t, `Owner last heard +20.* ago\n +May be missing +what the owner wrote since 20`, preview)
	require.Regexp(t, `Known active trips +1\n +Still matching +1\n`, preview)
	require.Contains(t, c.Run("region", "failover", india, "--to", europe).Stderr, "nothing was done")
	require.Equal(t, india, mumbai(t, c.Node(europe)).GetOwnerRegion())

	require.Regexp(t, `bom +ap-south-1 \(epoch 101\) +eu-west-1 \(epoch 202\) +ap-south-1 is fenced`, c.operate("region", "failover", india, "--to", europe))
	_, err := c.At(india).BookRide(tc.Context(t), tc.Request("bom", "too late", "key"))
	require.ErrorIs(t, err, client.OwnerUnreachable)
	trip.driver.Caller = c.In(europe)
	trip.driver.Complete(trip.GetId(), nil)
	require.Equal(t, map[string]string{"mayExist": "true", "unhealedRegion": india}, c.whyMissing(t, europe, tail.GetId()))
	require.Contains(t, c.operate("region", "failover", india, "--to", europe), "ap-south-1 owns no city")
	require.Contains(t, c.refused("region", "failback", india), "cannot be reached")

	c.Rejoin(india)
	c.awaitHealed(europe)
	require.Regexp(t, `bom +eu-west-1 \(epoch 202\) +ap-south-1 \(epoch 301\)`, c.operate("region", "failback", india))
	c.AwaitAgreement()
	require.Equal(t, booking.Completed, c.In(india).Get(trip.GetId()).GetState())
	require.Equal(t, booking.Matching, c.In(india).Get(tail.GetId()).GetState())
	require.Empty(t, c.conflicts())
}

// An epoch that follows only what the target knows can lose to one that it has
// not heard of, and the failover would be undone when the links return.
func TestFailoverOutranksAMoveThatTheTargetMissed(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	c.Isolate(india)
	c.operate("city", "failover", "bom", "--to", america, "--no-fence")
	require.Contains(t, c.operate("city", "failover", "bom", "--to", india, "--dry-run"), "has since passed to us-east-1 (epoch 203)")
	require.Regexp(t, `bom +us-east-1 \(epoch 203\) +ap-south-1 \(epoch 301\)`, c.operate("city", "failover", "bom", "--to", india))

	c.Rejoin(india)
	c.AwaitAgreement()
	require.Equal(t, india, mumbai(t, c.Node(europe)).GetOwnerRegion())
}

func TestFailoverThroughTheAPIAlone(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	take := func(to, knownOwner string, knownEpoch int32) (*onecabv1.FailoverCityResponse, error) {
		return c.At(to).FailoverCity(tc.Context(t), &onecabv1.FailoverCityRequest{CityId: "bom", ToRegion: to, KnownOwnerRegion: knownOwner, KnownEpoch: knownEpoch})
	}
	c.Isolate(india)
	res, err := take(america, "", 0)
	require.NoError(t, err)
	require.False(t, res.GetFenced())

	res, err = take(europe, america, 203)
	require.NoError(t, err)
	require.True(t, res.GetFenced())
	require.Equal(t, europe, mumbai(t, c.Node(america)).GetOwnerRegion())

	_, err = take(india, america, 302)
	require.ErrorContains(t, err, "knownEpoch is not one of us-east-1")
	res, err = take(india, europe, 302)
	require.NoError(t, err)
	require.Equal(t, europe, res.GetBefore().GetOwnerRegion())
	require.EqualValues(t, 401, res.GetAfter().GetEpoch())

	c.Rejoin(india)
	c.AwaitAgreement()
	require.Equal(t, india, mumbai(t, c.Node(europe)).GetOwnerRegion())
}

func TestFailoverFinishesAHandoverThatTheTargetMissed(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	gate := c.closeGate(india, "tenures", `NEW.owner <> OLD.owner`)
	moved := make(chan tc.Output, 1)
	go func() { moved <- c.Run("city", "move", "bom", "--to", europe, "--yes") }()
	gate.awaitCommit()
	c.Isolate(india)
	gate.open()
	<-moved
	c.awaitOwner(c.Node(india), europe)
	require.Equal(t, india, mumbai(t, c.Node(europe)).GetOwnerRegion(), "each takes the other for the owner")

	c.operate("city", "failover", "bom", "--to", europe)
	c.In(europe).Book("bom", "rider", "key")
}

func TestAFormerOwnerThatNeverReturns(t *testing.T) {
	t.Parallel()
	for name, witnessIsCutOff := range map[string]bool{"a witness is asked first": false, "a witness returns later": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, 3)
			ended := c.In(india).Book("bom", "rider", "old")
			c.awaitCopy(europe, ended)
			c.Isolate(europe)
			witnessed := c.In(india).Cancel(ended.GetId())
			c.awaitCopy(america, witnessed)
			c.cut(india, america)
			lost := c.In(india).Book("bom", "unlucky", "key")
			c.Node(india).Kill()

			if !witnessIsCutOff {
				c.restore(europe, america)
			}
			require.Contains(t, c.operate("region", "failover", india, "--to", europe), "ap-south-1 is NOT fenced")
			if witnessIsCutOff {
				c.restore(europe, america)
				c.awaitCopy(europe, witnessed)
			}

			c.In(europe).Driver("bom", "driver", 100).Take(c.In(europe).Book("bom", "rider", "new").GetId())
			require.Equal(t, "true", c.whyMissing(t, europe, lost.GetId())["mayExist"])
			require.Equal(t, lost.GetId(), c.In(europe).Book("bom", "unlucky", "key").GetId())
			tc.Await(t, func(r *assert.CollectT) { require.Zero(r, c.receipt().GetUnjudged()) })
			require.Contains(t, c.operate("conflicts"), "NOT HEALED: ap-south-1 may have written more")
			require.Empty(t, c.conflicts())
		})
	}
}
