package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

// EndOfTime is later than anything stored.
var EndOfTime = time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Scope narrows a list by state.
type Scope int

// The scopes.
const (
	All Scope = iota
	Active
	InReview // only without a rider or driver
	Unended  // Active and InReview
)

// Filter selects bookings. Its zero value selects all.
type Filter struct {
	Rider, Driver, City string
	Scope               Scope
	From                time.Time
	// Before, BeforeID: only what sorts before a booking created then with that ID.
	Before   time.Time
	BeforeID booking.ID
}

// List reads bookings, newest first. The bookings of a rider, a driver or a city
// are split over partial indexes; it takes a page from each and merges them.
func (bs *Bookings) List(ctx context.Context, f Filter, limit int) ([]ledger.Entry, error) {
	// Conditions that only filter are written so that they match no index.
	filters := ` AND $1::text IN ('', rider) AND $2::text IN ('', CASE WHEN NOT ` + isMatching + ` THEN driver END) AND $3::text IN ('', city)
		AND (active OR NOT $4) AND created_at >= $5 AND (created_at, digest) <= ($6, $7) AND (created_at, digest, city) < ($6, $7, $8)`
	const (
		// In exactly an index's order, or a rider's whole history is read to be sorted.
		partPage = ` ORDER BY created_at DESC, digest DESC FETCH FIRST ($9) ROWS WITH TIES`
		page     = ` ORDER BY created_at DESC, digest DESC, city DESC LIMIT $9`
	)
	over, parts := f.parts()
	for i, part := range parts {
		parts[i] = `(SELECT * FROM bookings WHERE ` + part + filters + partPage + `)`
	}
	sql := fmt.Sprintf(`SELECT %s FROM %s, LATERAL (%s) AS b %s`, entryColumns, over, strings.Join(parts, ` UNION ALL `), page)
	return collect(ctx, bs.reads, scanEntry, sql, f.Rider, f.Driver, f.City, f.Scope == Active,
		f.From, cmp.Or(f.Before, EndOfTime), f.BeforeID.Digest, f.BeforeID.City, limit)
}

// parts returns the conditions that each match one index, and the rows to try them for.
func (f Filter) parts() (over string, parts []string) {
	const (
		once   = `(SELECT) AS once`
		cities = `(SELECT city AS id FROM tenures WHERE $3 IN ('', city)) AS c`
	)
	var (
		ridersActive, ridersInReview, ridersRest = `rider = $1 AND active`, `rider = $1 AND ` + unindexed(isInReview), `rider = $1 AND NOT active`
		// A ride under review still engages its driver.
		driversOpen, driversRest = `driver = $2 AND engaged`, `driver = $2 AND NOT engaged`
		active, inReview, ended  = `city = c.id AND ` + isActive, `city = c.id AND ` + isInReview, `city = c.id AND ` + hasEnded
	)
	switch {
	case f.Rider != "":
		return once, [][]string{All: {ridersActive, ridersRest}, Active: {ridersActive}, Unended: {ridersActive, ridersInReview}}[f.Scope]
	case f.Driver != "":
		return once, [][]string{All: {driversOpen, driversRest}, Active: {driversOpen}, Unended: {driversOpen}}[f.Scope]
	default:
		return cities, [][]string{All: {active, inReview, ended}, Active: {active}, InReview: {inReview}, Unended: {active, inReview}}[f.Scope]
	}
}

// DuplicateTrips counts the riders who have two cabs or more, in any cities.
func (bs *Bookings) DuplicateTrips(ctx context.Context) (riders int32, err error) {
	err = bs.reads.QueryRow(ctx, `SELECT count(*) FROM (SELECT FROM bookings WHERE engaged AND `+unindexed(isCab)+`
		GROUP BY rider HAVING count(*) > 1) AS duplicated`).Scan(&riders)
	return riders, err
}
