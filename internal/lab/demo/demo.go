// Package demo tells the story of a partition on a running cluster of the default
// regions. Every line of it is checked against what the cluster answers.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/replay"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	india, europe, america = "ap-south-1", "eu-west-1", "us-east-1"

	timeout = 2 * time.Minute
)

var centres = map[string]*onecabv1.Point{
	"bom": client.Point(19.076, 72.878),
	"lon": client.Point(51.507, -0.128),
	"nyc": client.Point(40.758, -73.985),
}

type story struct {
	*cluster.Cluster
	out   io.Writer
	began time.Time
	ended atomic.Int32 // rides of the background traffic
}

// Run narrates to out, and fails if the cluster does anything but what it says.
func Run(ctx context.Context, c *cluster.Cluster, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s := &story{Cluster: c, out: out, began: time.Now()}
	cities, err := c.Cities(ctx)
	if err != nil {
		return err
	}
	rides, err := storyPace.rides(cities)
	if err != nil {
		return err
	}
	s.chapter("Three regions, each the owner of one city")
	for _, city := range cities {
		s.say("%s owns %s at epoch %d.", city.GetOwnerRegion(), city.GetName(), city.GetEpoch())
	}
	s.say("Simulated riders and drivers start on %d rides in the background.", len(rides))

	traffic := replay.New(c, 1)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return traffic.Run(running, rides, func() { s.ended.Add(1) }) })
	group.Go(func() error { return s.partition(running) })
	if err := group.Wait(); err != nil {
		return err
	}
	tally, err := traffic.Tally(ctx)
	if err != nil {
		return err
	}
	s.chapter("The background traffic, counted from the stored bookings")
	s.say("%d booked, %d completed, %d duplicates.", tally.Booked, tally.Completed, tally.Duplicates)
	return expect(tally.Completed == len(rides) && tally.Duplicates == 0, "every ride to complete once", tally)
}

func (s *story) chapter(title string) { _, _ = fmt.Fprintf(s.out, "\n%s\n", title) }

func (s *story) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, "  %4.1fs  %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
}

func expect(ok bool, want string, got any) error {
	if ok {
		return nil
	}
	return fmt.Errorf("expected %s, but got: %v", want, got)
}

// setLinks cuts India off from the other two regions for a while; 0 joins it again.
func (s *story) setLinks(ctx context.Context, cutFor time.Duration) error {
	var group errgroup.Group
	for _, other := range []string{europe, america} {
		group.Go(func() error {
			change, err := s.SetLink(ctx, india, other, cutFor)
			return errors.Join(err, expect(change.Settled, "the regions to notice", change))
		})
	}
	return group.Wait()
}
