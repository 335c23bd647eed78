package ledger

import (
	"time"
)

// MaxFreeze is the longest that a handover holds a city's writes back.
const MaxFreeze = 5 * time.Second

// needsNoEntries is embedded by commands that read no bookings.
type needsNoEntries struct{}

func (needsNoEntries) want(*txn) {}

// AddCities gives first tenures to cities that have none. For the others the
// database knows better than the configuration.
type AddCities struct {
	needsNoEntries
	Tenures []Tenure
}

func (c *AddCities) run(tx *txn) error {
	for _, t := range c.Tenures {
		if _, known := tx.Tenures[t.City]; !known {
			tx.learn(t)
		}
	}
	return nil
}

// LearnTenures adopts those of some tenures that are higher than the known ones.
type LearnTenures struct {
	needsNoEntries
	Tenures []Tenure
}

func (c *LearnTenures) run(tx *txn) error {
	for _, t := range c.Tenures {
		tx.learn(t)
	}
	return nil
}

// FreezeCity begins a handover: the city takes no writes for MaxFreeze at most.
type FreezeCity struct {
	needsNoEntries
	City string

	Frozen Tenure // to pass to CedeCity or ThawCity
}

func (c *FreezeCity) run(tx *txn) error {
	if _, err := tx.fence(c.City, ""); err != nil {
		return err
	}
	c.Frozen = tx.Tenures[c.City]
	c.Frozen.FrozenUntil = tx.now.Add(MaxFreeze)
	tx.setTenure(c.Frozen)
	return nil
}

// stillFrozen reports whether no write has passed since a FreezeCity.
func (tx *txn) stillFrozen(frozen Tenure) bool {
	t := tx.Tenures[frozen.City]
	return t.Epoch == frozen.Epoch && t.FrozenUntil.Equal(frozen.FrozenUntil)
}

// CedeCity ends a handover, once the target holds all that the owner does. The new
// tenure fences the region that logs it.
type CedeCity struct {
	needsNoEntries
	Frozen   Tenure
	To       string
	ToNumber int32

	Result Tenure
}

func (c *CedeCity) run(tx *txn) error {
	c.Result = Tenure{City: c.Frozen.City, Epoch: c.Frozen.Epoch.Next(c.ToNumber), Owner: c.To}
	repeated := tx.Tenures[c.Result.City].Epoch == c.Result.Epoch
	if !repeated && (!tx.stillFrozen(c.Frozen) || !tx.now.Before(c.Frozen.FrozenUntil)) {
		return ErrFreezeLapsed
	}
	tx.learn(c.Result)
	return nil
}

// ThawCity calls a handover off before its freeze lapses.
type ThawCity struct {
	needsNoEntries
	Frozen Tenure
}

func (c *ThawCity) run(tx *txn) error {
	if t := c.Frozen; tx.stillFrozen(t) {
		t.FrozenUntil = time.Time{}
		tx.setTenure(t)
	}
	return nil
}

// TakeCity is a failover: the region takes a city whether or not its owner knows.
type TakeCity struct {
	needsNoEntries
	City string

	Result Tenure
}

func (c *TakeCity) run(tx *txn) error {
	if t := tx.Tenures[c.City]; t.Owner != tx.Name {
		tx.learn(Tenure{City: c.City, Epoch: t.Epoch.Next(tx.Number), Owner: tx.Name, TakenFrom: t.Owner})
	}
	c.Result = tx.Tenures[c.City]
	return nil
}

// RenewEpochs moves the region's cities to new epochs. A restored database has
// forgotten writes under the old ones, and must not count them a second time.
type RenewEpochs struct{ needsNoEntries }

func (*RenewEpochs) run(tx *txn) error {
	for _, city := range tx.Tenures.OwnedBy(tx.Name) {
		tx.learn(Tenure{City: city, Epoch: tx.Tenures[city].Epoch.Next(tx.Number), Owner: tx.Name})
	}
	return nil
}

// RenewLog gives the region's log a new identity, above any that a peer has
// seen. Every peer then fetches everything and reads on from here.
type RenewLog struct {
	needsNoEntries
	Seen int32
}

func (c *RenewLog) run(tx *txn) error {
	tx.flush()
	head := tx.Cursors[tx.Name]
	tx.moveCursor(tx.Name, Cursor{max(head.Incarnation, c.Seen) + 1, head.Position, tx.Random()})
	return nil
}
