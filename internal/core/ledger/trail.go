package ledger

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/wire/peerv1"
)

// Trail names the log records that hold a booking's versions, so that its history
// needs no index on the log. It is an encoded peerv1.Trail, which grows by
// concatenation and is decoded only when somebody asks.
type Trail []byte

func trailTo(region string, at Cursor) Trail {
	at.Tag = 0
	step, _ := proto.Marshal(&peerv1.Trail{Records: []*peerv1.Cursor{at.Wire(region)}}) // a region's name is valid text
	return step
}

func (t Trail) then(step Trail) Trail {
	if len(t) == 0 {
		return step
	}
	return slices.Concat(t, step)
}

// Records lists the records, without their tags. It may name one twice.
func (t Trail) Records() ([]*peerv1.Cursor, error) {
	var trail peerv1.Trail
	err := proto.Unmarshal(t, &trail)
	return trail.GetRecords(), err
}
