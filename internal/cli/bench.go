package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/bench"
	"github.com/onecab/onecab/internal/server/node"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const maxCallers = 100_000

// benchFlags say where the load goes.
type benchFlags struct{ city, via, protocol string }

func (a *app) bench() *cobra.Command {
	var (
		o     bench.Options
		where benchFlags
	)
	cmd := a.client("bench WORKLOAD", "Put load on a city, and measure it", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		switch {
		case o.Callers < 1 || o.Callers > maxCallers || o.Streams < 0 || o.Streams > maxCallers:
			return fmt.Errorf("--callers must be from 1 to %d, and --streams from 0", maxCallers)
		case o.Duration <= 0 || o.Duration > time.Hour/2:
			return errors.New("--duration must be more than 0 and at most 30m")
		case o.Rate != 0 && !(o.Rate >= 0.01) || o.Fleet < 1 || o.Batch < 1 || o.Batch > 1000: // NaN too
			return errors.New("--rate and --drivers must be positive, and --batch from 1 to 1000")
		}
		target, err := a.benchTarget(ctx, c, where, o.Callers)
		if err != nil {
			return err
		}
		node.TuneGC()
		result, err := bench.Run(ctx, args[0], target, o)
		if result.Seconds == 0 {
			return err
		}
		return errors.Join(err, a.print(result, func(p page) {
			p.line("Rate\t%.0f a second, %d in %.1f s", result.PerSecond, result.Count, result.Seconds)
			p.line("Latency\tp50 %.2f ms, p99 %.2f ms, max %.2f ms", result.P50Ms, result.P99Ms, result.MaxMs)
			p.line("Errors\t%d", result.Errors)
			for _, reason := range slices.Sorted(maps.Keys(result.Reasons)) {
				p.line("\t%d %s", result.Reasons[reason], plain(reason))
			}
			if result.Missed > 0 {
				p.line("Missed\t%d were never started: the rate is beyond the cluster, or beyond --callers", result.Missed)
			}
		}))
	})
	cmd.Long = `Put load on a city, and measure it. Only what succeeds counts. The workloads:

  book       a new rider and key for every call; the stored bookings are counted afterwards
  trip       book, offer, accept, arrive, start, complete
  offer      from a booking to its first offer, among --drivers free drivers (under 30 s)
  heartbeat  --drivers drivers on the move, --batch to a call
  read       GetBooking
  watch      book, open a stream, cancel, and see that on the stream
  mixed      for each trip, 10 reads and 89 heartbeats`
	cmd.ValidArgs = bench.Workloads()
	flags := cmd.Flags()
	flags.IntVar(&o.Callers, "callers", 512, "`N` operations at once; with --rate, at most")
	flags.DurationVar(&o.Duration, "duration", 10*time.Second, "how long")
	flags.Float64Var(&o.Rate, "rate", 0, "start `N` operations a second, and count latency from the intended start")
	flags.IntVar(&o.Fleet, "drivers", 100_000, "`N` drivers send heartbeats")
	flags.IntVar(&o.Batch, "batch", 1, "`N` heartbeats to a call; the rate is then in positions")
	flags.IntVar(&o.Streams, "streams", 0, "keep `N` idle watch streams open meanwhile")
	flags.StringVar(&where.city, "city", "", "the `CITY` (default: the first test city)")
	flags.StringVar(&where.via, "via", "", "send the load through this `REGION` (default: the city's owner)")
	flags.StringVar(&where.protocol, "protocol", "grpc", "`NAME`: grpc or http")
	return cmd
}

func (a *app) benchTarget(ctx context.Context, c *cluster.Cluster, where benchFlags, callers int) (target bench.Target, err error) {
	cities, err := c.Cities(ctx)
	if err != nil {
		return target, err
	}
	i := slices.IndexFunc(cities, func(city *onecabv1.City) bool {
		return city.GetId() == where.city || where.city == "" && city.GetTest()
	})
	if i < 0 {
		return target, fmt.Errorf("there is no city %q; name one with --city", cmp.Or(where.city, "for tests"))
	}
	city := cities[i]
	via := cmp.Or(where.via, city.GetOwnerRegion())
	if err := c.Check(via, city.GetOwnerRegion()); err != nil {
		return target, err
	}
	if !city.GetTest() {
		if err := a.confirm(ctx, "%s is not a test city, and bookings are never deleted. Load it all the same?", city.GetId()); err != nil {
			return target, err
		}
	}
	cityMap, err := c.At(via).GetCityMap(ctx, &onecabv1.GetCityMapRequest{CityId: city.GetId()})
	if err != nil {
		return target, err
	}
	outline, err := boundary.Parse([]byte(cityMap.GetOutlineGeojson()))
	switch where.protocol {
	case "grpc":
		target = bench.Target{Bookings: c.At(via), Drivers: c.At(via), City: city.GetId(), Outline: outline}
	case "http":
		transport := &http.Transport{MaxIdleConnsPerHost: 2 * callers, DisableCompression: true, TLSClientConfig: c.TLS.Clone()}
		conn := bench.HTTP{Client: &http.Client{Transport: transport}, URL: c.Regions[via].HTTP, Token: c.Tokens.Admin}
		target = bench.NewTarget(conn, city.GetId(), outline)
	default:
		err = fmt.Errorf("--protocol must be grpc or http, not %q", where.protocol)
	}
	target.Owner = c.At(city.GetOwnerRegion())
	return target, err
}
