package storage

import (
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// LinkCut is a fault of the link to one peer.
type LinkCut struct {
	Fault onecabv1.LinkFault
	Delay time.Duration // for LINK_FAULT_DELAY: what is added to a round trip
	End   time.Time
}
