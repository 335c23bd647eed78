package console_test

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/lab/demo"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// coastline is a wavy ring, 9 to 13 km from a city's centre.
func coastline(city string, vertices int) []byte {
	centre, points := tc.Place(city, 0), make([]string, vertices)
	for i := range points {
		angle := 2 * math.Pi * float64(i) / float64(vertices)
		radius := 0.1 + 0.015*math.Sin(7*angle)
		points[i] = fmt.Sprintf("[%.6f,%.6f]", centre.GetLongitude()+radius*math.Cos(angle), centre.GetLatitude()+radius*math.Sin(angle))
	}
	return fmt.Appendf(nil, `{"type": "MultiPolygon", "coordinates": [[[%s]]]}`, strings.Join(points, ","))
}

func TestARideHasATimelineAndItsTextStaysText(t *testing.T) {
	const rider, driverID = `<img src=x onerror="alert(1)">`, `</dd><b>driver</b>`
	c := tc.Start(t, tc.Options{Regions: 2})
	india := c.In(tc.India)
	p := open(t, c, tc.Europe)
	p.keys("#map-city", kb.Home)
	driver, id := india.Driver("bom", driverID, 100), india.Book("bom", rider, "key").GetId()
	driver.Take(id)

	p.await(row("rides", id), regexp.QuoteMeta(rider)+" assigned")
	p.keys(row("rides", id)+" button", kb.Enter)
	p.await("#timeline dl", regexp.QuoteMeta("Rider "+rider+" Driver "+driverID))
	driver.Begin(id)
	p.await("#timeline li .pill", "^matching matching assigned arrived in trip$")
	p.await("#timeline li:last-child", "test-admin · ap-south-1 · epoch 101")
	assert.Zero(t, p.count("main img, main b, dialog img, dialog b"))
	p.keys("#booking form button", kb.Enter)

	p.submit("#booking-id", "<b>no such/booking?")
	p.await("#timeline .notice.bad", "booking")
	assert.Equal(t, "<b>no such/booking?", p.text(t, "#booking-title"))
	p.keys("#booking form button", kb.Enter)

	driver.Beat()
	p.await("#legend", "Busy drivers 1 Rides 1")
	c.AwaitAgreement()
	c.Isolate(tc.India)
	p.await("#map-note", `stale \d+ s ?The owner is out of reach`)
	assert.Contains(t, p.text(t, "#legend"), "Busy drivers 1 Rides 1", "the last known drivers stay")
	p.submit("#booking-id", id)
	p.await("#timeline", "this region's copy.* in trip")
}

func TestALargeCityMakesASmallDrawing(t *testing.T) {
	const vertices, drivers = 68_000, 1000
	c := tc.Start(t, tc.Options{Regions: 1})
	c.Reconfigure(tc.India, func(own *topology.Topology) { own.City("bom").GeoJSON = coastline("bom", vertices) })
	p := open(t, c, tc.India)
	p.await("#legend", "Free drivers 0")

	// The first half are inside the outline, and the rest are north of it.
	beats := make([]*onecabv1.HeartbeatRequest, drivers)
	for i := range beats {
		beats[i] = &onecabv1.HeartbeatRequest{DriverId: fmt.Sprint(i), CityId: "bom", Location: tc.Place("bom", float64(i*10+i/500*10_000))}
	}
	_, err := c.At(tc.India).BatchHeartbeat(tc.Context(t), &onecabv1.BatchHeartbeatRequest{Heartbeats: beats})
	require.NoError(t, err)
	p.await("#legend", "Free drivers 1,000")

	assert.Equal(t, drivers/2, evaluate[int](t, p, `[...document.querySelector("#traffic .free").getAttribute("d").matchAll(/M(-?\d+),(-?\d+)/g)]
		.filter(([, x, y]) => document.querySelector("#outline path").isPointInFill(new DOMPoint(x, y))).length`))
	assert.Less(t, p.count("#map *"), 10)
	assert.Less(t, evaluate[int](t, p, `document.querySelector("#outline path").getAttribute("d").split(" ").length / 2`), vertices/10)
}

func TestTheDemoKeepsACityBusyUntilItIsStopped(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 1})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var traffic errgroup.Group
	traffic.Go(func() error { return demo.KeepBusy(ctx, c.Cluster) })

	p := open(t, c, tc.India)
	p.await("#rides", "in trip")
	p.await(indicator("Owner success"), "^100% at worst")
	p.await(indicator("Time to match"), `^[\d.]+ m?s at worst`)
	stop()
	require.NoError(t, traffic.Wait())
}
