package auth

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/onecab/onecab/internal/wire/apierror"
)

// Authorize fails unless id may call a method, named as gRPC does.
func (id Identity) Authorize(method string) error {
	if !slices.Contains(roles[method], id.Role) {
		return apierror.New(apierror.PermissionDenied, "the role "+string(id.Role)+" may not call "+method)
	}
	return nil
}

// Authenticate returns the identity in an incoming call's token, if that is good at
// a given time.
func (v *Verifier) Authenticate(ctx context.Context, now time.Time) (Identity, error) {
	var scheme, token string
	if header := metadata.ValueFromIncomingContext(ctx, "authorization"); len(header) > 0 {
		scheme, token, _ = strings.Cut(header[0], " ")
	}
	if !strings.EqualFold(scheme, "Bearer") {
		return Identity{}, apierror.New(apierror.Unauthenticated, "the call needs the header Authorization: Bearer TOKEN")
	}
	id, err := v.Verify(strings.TrimSpace(token), now)
	if err != nil {
		return id, apierror.New(apierror.Unauthenticated, err.Error())
	}
	return id, nil
}

type identityKey struct{}

// WithIdentity notes on whose behalf a call runs.
func WithIdentity(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, id)
}

// Caller returns what WithIdentity noted.
func Caller(ctx context.Context) Identity {
	id, _ := ctx.Value(identityKey{}).(Identity)
	return id
}
