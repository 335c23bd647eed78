package auth_test

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/trust/auth"
)

func TestAMethodThatIsNotListedIsClosed(t *testing.T) {
	for _, role := range []auth.Role{auth.Backend, auth.Support, auth.Admin, auth.Peer} {
		require.Error(t, auth.Identity{Subject: "s", Role: role}.Authorize("/onecab.v1.AdminService/Unlisted"))
	}
}

func TestVerify(t *testing.T) {
	private, public, err := auth.NewKey()
	require.NoError(t, err)
	verifier, err := auth.NewVerifier(public)
	require.NoError(t, err)
	key, err := jwt.ParseEdPrivateKeyFromPEM(private)
	require.NoError(t, err)
	now := time.Unix(1_700_000_000, 0)
	sign := func(method jwt.SigningMethod, key any, without string) string {
		claims := jwt.MapClaims{"sub": "s", "role": "admin", "aud": "onecab", "exp": now.Unix() + 60}
		delete(claims, without)
		token, err := jwt.NewWithClaims(method, claims).SignedString(key)
		require.NoError(t, err)
		return token
	}

	good := sign(jwt.SigningMethodEdDSA, key, "")
	id, err := verifier.Verify(good, now)
	require.NoError(t, err)
	require.Equal(t, auth.Identity{Subject: "s", Role: auth.Admin, Expires: now.Add(time.Minute), Token: id.Token}, id)
	_, err = verifier.Verify(good, id.Expires)
	require.ErrorIs(t, err, jwt.ErrTokenExpired, "though it is remembered")

	for name, token := range map[string]string{
		"unsigned":                  sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, ""),
		"keyed with the public key": sign(jwt.SigningMethodHS256, public, ""),
		"without an end":            sign(jwt.SigningMethodEdDSA, key, "exp"),
		"without an audience":       sign(jwt.SigningMethodEdDSA, key, "aud"),
		"without a role":            sign(jwt.SigningMethodEdDSA, key, "role"),
		"without a subject":         sign(jwt.SigningMethodEdDSA, key, "sub"),
	} {
		_, err := verifier.Verify(token, now)
		require.Error(t, err, name)
	}
}
