package booking

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

// ID names a booking. Every region derives the same one from a rider, a key
// and a city, and can route by it without having seen the booking.
type ID struct {
	City   string
	Digest Digest
}

// Digest is a hash of a rider and an idempotency key.
type Digest = [16]byte

var digestText = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID derives the ID of the booking that rider makes in city under key.
func NewID(city, rider, key string) ID {
	// A rider ID holds no NUL, so different pairs never join into the same text.
	sum := sha256.Sum256([]byte(rider + "\x00" + key))
	return ID{city, Digest(sum[:len(Digest{})])}
}

// ParseID reads what ID.String wrote, and reports whether s is such a text.
func ParseID(s string) (ID, bool) {
	hyphen := strings.LastIndexByte(s, '-')
	digest, err := digestText.DecodeString(s[hyphen+1:])
	if hyphen <= 0 || err != nil || len(digest) != len(Digest{}) {
		return ID{}, false
	}
	id := ID{s[:hyphen], Digest(digest)}
	return id, id.String() == s // base32 lets several spellings decode alike
}

func (id ID) String() string {
	var text [64]byte
	return string(digestText.AppendEncode(append(append(text[:0], id.City...), '-'), id.Digest[:]))
}
