// Package auth issues and checks the signed tokens that every call carries.
package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/onecab/onecab/internal/base/share"
)

const (
	audience     = "onecab"
	cachedTokens = 4096
	maxSubject   = 128
)

// Identity is who a token says its bearer is.
type Identity struct {
	Subject string
	Role    Role
	Expires time.Time
	// Token tells tokens apart, even those of one subject. Verify sets it.
	Token share.Key
}

type claims struct {
	jwt.RegisteredClaims
	Role Role `json:"role"`
}

func (id Identity) check() error {
	switch {
	case id.Role != Peer && !slices.Contains(people, id.Role):
		return fmt.Errorf("the role %q is none of %s, %s, %s and %s", id.Role, Backend, Support, Admin, Peer)
	case id.Subject == "" || len(id.Subject) > maxSubject:
		return fmt.Errorf("the subject must be 1 to %d bytes", maxSubject)
	}
	return nil
}

// NewKey returns a new Ed25519 signing key and its public half, as PEM.
func NewKey() (private, public []byte, err error) {
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	private, privateErr := x509.MarshalPKCS8PrivateKey(privateKey)
	public, publicErr := x509.MarshalPKIXPublicKey(publicKey)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}),
		errors.Join(privateErr, publicErr)
}

// Sign issues a token with the key in a PEM file.
func Sign(keyFile string, id Identity) (string, error) {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return "", err
	}
	return SignWith(key, id)
}

// SignWith issues a token with a key in PEM.
func SignWith(keyPEM []byte, id Identity) (string, error) {
	if err := id.check(); err != nil {
		return "", err
	}
	key, err := jwt.ParseEdPrivateKeyFromPEM(keyPEM)
	if err != nil {
		return "", errors.New("the signing key must be an Ed25519 private key in PEM, as token keygen writes")
	}
	return jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims{
		jwt.RegisteredClaims{ID: rand.Text(), Subject: id.Subject, Audience: []string{audience}, ExpiresAt: jwt.NewNumericDate(id.Expires)},
		id.Role,
	}).SignedString(key)
}

// Verifier checks tokens. It remembers good ones, as a signature costs more to
// check than a booking does to make.
type Verifier struct {
	keys jwt.VerificationKeySet
	good *lru.Cache[string, Identity]
}

// NewVerifier trusts each Ed25519 public key in some PEM.
func NewVerifier(keysPEM []byte) (v *Verifier, err error) {
	v = &Verifier{}
	for block, rest := pem.Decode(keysPEM); block != nil; block, rest = pem.Decode(rest) {
		key, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if _, ok := key.(ed25519.PublicKey); !ok {
			return nil, fmt.Errorf("a %s is not an Ed25519 public key", block.Type)
		}
		v.keys.Keys = append(v.keys.Keys, key)
	}
	if len(v.keys.Keys) == 0 {
		return nil, errors.New("there is no public key in PEM")
	}
	v.good, err = lru.New[string, Identity](cachedTokens)
	return v, err
}

// Verify returns the identity in a token that is good at a given time.
func (v *Verifier) Verify(token string, now time.Time) (Identity, error) {
	if id, ok := v.good.Get(token); ok {
		if !now.Before(id.Expires) {
			return Identity{}, jwt.ErrTokenExpired
		}
		return id, nil
	}
	var c claims
	_, err := jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return v.keys, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithAudience(audience),
		jwt.WithExpirationRequired(), jwt.WithTimeFunc(func() time.Time { return now }))
	if err != nil {
		return Identity{}, err
	}
	id := Identity{c.Subject, c.Role, c.ExpiresAt.Time, KeyOf(token[:strings.LastIndexByte(token, '.')])}
	if err := id.check(); err != nil {
		return Identity{}, err
	}
	v.good.Add(token, id)
	return id, nil
}

// KeyOf hashes a text, such as a token, into the key of its share of a queue. The text cannot
// be recovered from the key.
func KeyOf(text string) share.Key {
	sum := sha256.Sum256([]byte(text))
	return share.Key(binary.BigEndian.Uint64(sum[:]))
}
