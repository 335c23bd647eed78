package sim

import (
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
)

// measuredClock checks what a node takes another region's clock to be. Pings cannot tell
// an offset from a slow link, and a node that has never heard the region knows nothing.
func (c *checker) measuredClock(n *node, other *region, ahead time.Duration) {
	wrongBy := (n.region.clock().Sub(other.clock()) - ahead).Abs()
	c.clockError = max(c.clockError, wrongBy)
	heard := n.loops != nil && n.loops.Mesh.Peer(other.name).Status().Report != nil
	if c.steady && heard && c.leapt == 0 && wrongBy > peer.Silence+second {
		c.violate("clocks", "%s is wrong about the clock of %s by %v", n.region.name, other.name, wrongBy)
	}
}

// keptItsTime checks that a waiting ride neither loses nor gains time where clocks differ.
func (c *checker) keptItsTime(m commit, e ledger.Entry) {
	slack := second + 3*c.clockError // for the drift of nodes, and for each move
	b := e.Booking
	if !c.steady {
		return
	}
	if waited := c.clock().Sub(c.byID[b.ID].began); b.Cancellation.Reason == booking.NoDriver && waited < limits.Matching-slack {
		c.violate("clocks", "%s holds %v after only %v", m.name, version{b}, waited)
	}
	if left := e.Due.Sub(m.clock()); e.Admitted && left > limits.Matching+slack {
		c.violate("clocks", "%s gives %v another %v", m.name, version{b}, left)
	}
}
