package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

var ok, broken = reply{}, reply{err: errBroken}

func refusal(reason apierror.Reason, details ...string) reply {
	return reply{err: apierror.New(reason, "no", details...)}
}

func ownerAt(address string) reply {
	return refusal(apierror.OwnerUnreachable, apierror.OwnerAddress, address)
}

func book(ctx context.Context, api *client.Client) *client.Error {
	_, err := api.BookRide(ctx, &onecabv1.BookRideRequest{})
	failure, _ := errors.AsType[*client.Error](err)
	if err != nil && failure == nil {
		panic("an error is not an *Error: " + err.Error())
	}
	return failure
}

func TestAKeyIsKeptAcrossRetriesAndNoFurther(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	api := s.connect([]string{s.serve("near", refusal(apierror.OutcomeUnknown), ok), s.serve("far", broken)})
	request := &onecabv1.BookRideRequest{}
	for _, r := range []*onecabv1.BookRideRequest{request, request, {IdempotencyKey: "mine"}} {
		_, err := api.BookRide(t.Context(), r)
		require.NoError(t, err)
	}
	regions, keys := s.seen()
	require.Equal(t, []string{"near", "far", "near", "near", "near"}, regions)
	assert.Equal(t, []string{keys[0], keys[0], keys[0], keys[3], "mine"}, keys)
	assert.NotContains(t, []string{"", keys[3]}, keys[0])
}

func TestWhereACallGoes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		addresses func(*stubs) []string
		twoCalls  []string
	}{
		"to the owner that a region names": {func(s *stubs) []string {
			return []string{s.serve("near", ownerAt(s.serve("owner", ok))), s.serve("far", ok)}
		}, []string{"near", "owner", "near", "owner"}},
		"past a region that lately did not answer": {func(s *stubs) []string {
			return []string{s.serve("near", broken), s.serve("far", ok)}
		}, []string{"near", "far", "far"}},
		"past an owner that lately did not answer": {func(s *stubs) []string {
			return []string{s.serve("near", ownerAt(s.serve("owner", broken))), s.serve("far", ok)}
		}, []string{"near", "owner", "far", "near", "far"}},
		"nowhere else under overload": {func(s *stubs) []string {
			return []string{s.serve("near", refusal(apierror.Overloaded), ok), s.serve("far", ok)}
		}, []string{"near", "near", "near"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &stubs{T: t}
			api := s.connect(c.addresses(s))
			require.Nil(t, book(t.Context(), api))
			require.Nil(t, book(t.Context(), api))
			regions, _ := s.seen()
			assert.Equal(t, c.twoCalls, regions)
		})
	}
}

func TestARegionIsNotAskedAgainSoonerThanItSaid(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	require.Nil(t, book(t.Context(), s.connect([]string{s.serve("near", ownerAt(s.serve("owner", broken)), ok)})))
	assert.GreaterOrEqual(t, s.gap(0, 2), apierror.OwnerUnreachable.RetryAfter())
}

// endsLate is a context whose timer fires after its deadline, as on a busy machine.
type endsLate struct {
	context.Context
	deadline time.Time
}

func (c endsLate) Deadline() (time.Time, bool) { return c.deadline, true }

func TestARegionThatOutlastsAShortDeadlineIsPassedOver(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	api := s.connect([]string{s.serve("silent", reply{hang: func() {}}), s.serve("far", ok)})
	late, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, book(endsLate{late, time.Now().Add(100 * time.Millisecond)}, api), context.DeadlineExceeded)
	require.Nil(t, book(t.Context(), api))
	regions, _ := s.seen()
	assert.LessOrEqual(t, len(regions), 2, "the second call went to the silent region too: %v", regions)
}

func TestWhatAFailureSays(t *testing.T) {
	t.Parallel()
	busy := refusal(apierror.RiderHasActiveBooking, apierror.ActiveBooking, "bom-1")
	for name, c := range map[string]struct {
		script  []reply
		reason  client.Reason
		code    codes.Code
		unknown bool
	}{
		"a refusal":                         {[]reply{busy}, client.RiderHasActiveBooking, codes.AlreadyExists, false},
		"a refusal settles a lost reply":    {[]reply{broken, busy}, client.RiderHasActiveBooking, codes.AlreadyExists, false},
		"a refused token settles nothing":   {[]reply{broken, refusal(apierror.Unauthenticated)}, client.Unauthenticated, codes.Unauthenticated, true},
		"an error that is not onecab's own": {[]reply{{err: status.Error(codes.Internal, "proxy")}}, "", codes.Internal, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &stubs{T: t}
			failure := book(t.Context(), s.connect([]string{s.serve("only", c.script...)}))
			require.NotNil(t, failure)
			_, keys := s.seen()
			assert.Len(t, keys, len(c.script))
			assert.Equal(t, []any{c.reason, c.code, c.unknown, keys[0]}, []any{failure.Reason, status.Code(failure), failure.MayHaveTakenEffect, failure.IdempotencyKey})
			assert.Equal(t, c.reason != "", errors.Is(failure, c.reason))
			assert.NotErrorIs(t, failure, client.Overloaded)
		})
	}
}

func TestACallThatIsGivenUpKeepsTheLastAnswer(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	ctx, giveUp := context.WithCancel(t.Context())
	owner := s.serve("owner", reply{hang: giveUp})
	failure := book(ctx, s.connect([]string{s.serve("near", ownerAt(owner))}))
	require.ErrorIs(t, failure, client.OwnerUnreachable)
	assert.ErrorIs(t, failure, context.Canceled)
	assert.Equal(t, owner, failure.Details["ownerAddress"])
	assert.True(t, failure.MayHaveTakenEffect)
}

func TestWithoutRetries(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	api := s.connect([]string{s.serve("near", broken), s.serve("far", ok)}, client.WithoutRetries())
	require.NotNil(t, book(t.Context(), api))
	require.NotNil(t, book(t.Context(), api))
	regions, _ := s.seen()
	assert.Equal(t, []string{"near", "near"}, regions)
}
