package client_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// drain returns the revisions that a stream sends, and how it ends.
func drain[M interface{ GetBooking() *onecabv1.Booking }](recv func() (M, error)) (revisions []int32, _ error) {
	for {
		m, err := recv()
		if err != nil {
			return revisions, err
		}
		revisions = append(revisions, m.GetBooking().GetRevision())
	}
}

func TestEventsResumeAfterTheLastCursor(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	api := s.connect([]string{s.serve("only",
		broken,
		reply{revisions: []int32{1, 2}, err: refusal(apierror.Unavailable).err},
		reply{revisions: []int32{3}, err: errBroken},
		refusal(apierror.CursorExpired),
	)})
	stream, err := api.WatchEvents(t.Context(), &onecabv1.WatchEventsRequest{Cursor: "stored"})
	require.NoError(t, err)
	revisions, err := drain(stream.Recv)
	require.ErrorIs(t, err, client.CursorExpired)
	assert.Equal(t, []int32{1, 2, 3}, revisions)
	_, cursors := s.seen()
	require.Equal(t, []string{"stored", "stored", "after 2", "after 3"}, cursors)
	assert.GreaterOrEqual(t, s.gap(1, 2), apierror.Unavailable.RetryAfter())
}

func TestAWatchGoesOnInTheNextRegionAndNeverBack(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	api := s.connect([]string{
		s.serve("near", reply{revisions: []int32{1, 3}, err: errBroken}, broken),
		s.serve("behind", reply{revisions: []int32{2, 3, 4}}),
	})
	stream, err := api.WatchBooking(t.Context(), &onecabv1.WatchBookingRequest{})
	require.NoError(t, err)
	revisions, err := drain(stream.Recv)
	assert.Equal(t, []int32{1, 3, 3, 4}, revisions)
	assert.Equal(t, io.EOF, err)
}

func TestAStreamEndsWithItsContext(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	ctx, stop := context.WithCancel(t.Context())
	api := s.connect([]string{s.serve("only", reply{revisions: []int32{1}, hang: func() {}})})
	stream, err := api.WatchBooking(ctx, &onecabv1.WatchBookingRequest{})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.NoError(t, err)
	stop()
	_, err = stream.Recv()
	assert.ErrorIs(t, err, context.Canceled)
}
