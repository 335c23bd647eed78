package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// pageTimeout is how long after its last page a fetch counts as broken off.
const pageTimeout = 10 * time.Second

// ApplyPage takes in one page of all that a peer holds.
type ApplyPage struct {
	From string
	News News
	// Record is set if the news came in a log record instead of a page, and names that record.
	Record string

	Fresh int // versions that the region did not have
}

func (c *ApplyPage) want(tx *txn) { tx.wantNews(c.News) }

func (c *ApplyPage) run(tx *txn) error {
	if c.Record == "" {
		tx.fetchUntil(c.From, tx.now.Add(pageTimeout))
	}
	c.Fresh = tx.applyNews(c.News, c.From, cmp.Or(c.Record, c.From), nil)
	return nil
}

// AdoptCursors follows the last ApplyPage. The region now holds all that the peer did, so
// it may take over the peer's cursors.
type AdoptCursors struct {
	needsNoEntries
	From    string
	Cursors Cursors
	Tenures []Tenure // those that the peer knew when it took the cursors
	// Partial is set when the command does not end a fetch of everything.
	Partial bool
}

func (c *AdoptCursors) run(tx *txn) error {
	if !c.Partial {
		tx.fetchUntil(c.From, time.Time{})
	}
	for region, theirs := range c.Cursors {
		ours := tx.Cursors[region]
		if region == tx.Name || theirs.Compare(ours) <= 0 {
			continue
		}
		// A record of the log that a recovery has replaced may have arrived here after that
		// recovery fetched from this region. No other region would ever get it.
		if theirs.Incarnation > ours.Incarnation && ours.Position > 0 {
			tx.askPeersToFetch()
		}
		tx.moveCursor(region, theirs)
	}
	for _, t := range c.Tenures {
		tx.healSplits(c.From, t)
	}
	return nil
}

// AbandonFetch gives up a fetch of everything from a region that may never return. The
// pages that came hold versions that are in no log, so it asks the peers to fetch
// everything from this region.
type AbandonFetch struct {
	needsNoEntries
	From string
}

func (c *AbandonFetch) run(tx *txn) error {
	if tx.Fetching.BrokeOff(c.From, tx.now) {
		tx.fetchUntil(c.From, time.Time{})
		tx.askPeersToFetch()
	}
	return nil
}

// askPeersToFetch logs that the region may hold versions that are in no log.
func (tx *txn) askPeersToFetch() {
	tx.outbox.payload.FetchEverything = true
	tx.logged(1)
}

func (tx *txn) fetchUntil(peer string, t time.Time) {
	tx.Fetching, tx.changes.Fetching = tx.Fetching.with(peer, t), tx.changes.Fetching.with(peer, t)
}

func (tx *txn) isFetching() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(tx.Fetching)), tx.now.Before)
}

func (tx *txn) hasUnfinishedFetch() bool {
	for peer, until := range tx.Fetching {
		if peer != tx.Name && until.After(notBegun) {
			return true
		}
	}
	return false
}

// Fetches says until when the fetch of everything from each peer counts as under way.
// The time is zero once a fetch has finished.
type Fetches map[string]time.Time

// notBegun stands in Fetches for a fetch that the peer has asked for, until its first page.
var notBegun = time.Unix(1, 0)

// IsDue reports whether a fetch from a peer is neither finished nor under way.
func (f Fetches) IsDue(peer string, now time.Time) bool {
	return !f[peer].IsZero() && !now.Before(f[peer])
}

// BrokeOff is IsDue for a fetch of which some pages came. Only such a fetch is abandoned,
// or two regions that cannot reach each other would keep asking each other for one.
func (f Fetches) BrokeOff(peer string, now time.Time) bool {
	return f.IsDue(peer, now) && f[peer].After(notBegun)
}

func (f Fetches) with(peer string, until time.Time) Fetches {
	changed := Fetches{}
	maps.Copy(changed, f)
	changed[peer] = until
	return changed
}
