package api

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	maxID            = 128
	maxKey           = 255
	maxNote          = 1024
	maxVehicleType   = 32
	maxMetadata      = 32
	maxMetadataBytes = 4096
	// maxAmount leaves room for a margin without overflow.
	maxAmount = 1_000_000_000_000

	defaultVehicleType = "standard"
)

// check gathers all that is wrong with a request, and normalizes the rest: defaults,
// letter case and unknown fields. Fields are named as in JSON.
//
// protovalidate would not replace it. It does not normalize or know the cities, and
// everyone who generates a client from our .proto files would need its own as well.
type check struct {
	violations []apierror.Violation
}

func (c *check) err() error { return apierror.Invalid(c.violations...) }

func (c *check) fail(field, problem string, args ...any) {
	c.violations = append(c.violations, apierror.Violation{Field: field, Problem: fmt.Sprintf(problem, args...)})
}

// name checks a required identifier.
func (c *check) name(field, value string, maxBytes int) {
	if value == "" {
		c.fail(field, "is required")
	}
	c.optionalName(field, value, maxBytes)
}

func (c *check) optionalName(field, value string, maxBytes int) {
	switch {
	case len(value) > maxBytes:
		c.fail(field, "must be at most %d bytes, not %d", maxBytes, len(value))
	case strings.ContainsFunc(value, unicode.IsControl):
		c.fail(field, "must not contain control characters")
	}
}

// text checks free text, which may have several lines.
func (c *check) text(field, value string, maxBytes int) {
	switch {
	case len(value) > maxBytes:
		c.fail(field, "must be at most %d bytes, not %d", maxBytes, len(value))
	case strings.Contains(value, "\x00"):
		c.fail(field, "must not contain NUL")
	}
}

func (c *check) key(field, value string) {
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		c.fail(field, "must be printable ASCII")
		return
	}
	c.name(field, value, maxKey)
}

func (c *check) point(field string, p *onecabv1.Point, maxLatitude float64) {
	if p == nil {
		c.fail(field, "is required")
		return
	}
	p.ProtoReflect().SetUnknown(nil)
	degrees := func(part string, value *float64, limit float64) {
		switch {
		case value == nil:
			c.fail(field+part, "is required")
		case !(math.Abs(*value) <= limit): // NaN too
			c.fail(field+part, "must be from %v to %v, not %v", -limit, limit, *value)
		}
	}
	degrees(".latitude", p.Latitude, maxLatitude)
	degrees(".longitude", p.Longitude, 180)
}

func (c *check) money(field string, m *onecabv1.Money) {
	if m == nil {
		return
	}
	m.ProtoReflect().SetUnknown(nil)
	notLetter := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) }
	if len(m.GetCurrencyCode()) != 3 || strings.ContainsFunc(m.GetCurrencyCode(), notLetter) {
		c.fail(field+".currencyCode", "must be three letters, such as USD")
	}
	m.CurrencyCode = strings.ToUpper(m.GetCurrencyCode())
	if m.GetAmountMinor() < 0 || m.GetAmountMinor() > maxAmount {
		c.fail(field+".amountMinor", "must be from 0 to %d, not %d", int64(maxAmount), m.GetAmountMinor())
	}
}

func (c *check) card(card *onecabv1.Card, estimate *onecabv1.Money) {
	if card == nil {
		return
	}
	card.ProtoReflect().SetUnknown(nil)
	c.optionalName("card.customer", card.GetCustomer(), maxKey)
	c.name("card.paymentMethod", card.GetPaymentMethod(), maxKey)
	c.money("card.holdAmount", card.GetHoldAmount())
	switch hold := card.GetHoldAmount(); {
	case hold == nil && estimate == nil:
		c.fail("card.holdAmount", "is required when there is no estimatedFare")
	case cmp.Or(hold, estimate).GetAmountMinor() == 0:
		c.fail("card.holdAmount", "must be more than 0; a free ride needs no card")
	case hold != nil && estimate != nil && hold.GetCurrencyCode() != estimate.GetCurrencyCode():
		c.fail("card.holdAmount.currencyCode", "must be the currency of estimatedFare")
	}
}

func (c *check) metadata(metadata map[string]string) {
	bytes, nul := 0, false
	for key, value := range metadata {
		bytes += len(key) + len(value)
		nul = nul || strings.Contains(key, "\x00") || strings.Contains(value, "\x00")
	}
	switch {
	case len(metadata) > maxMetadata || bytes > maxMetadataBytes:
		c.fail("metadata", "must be at most %d entries and %d bytes, not %d and %d", maxMetadata, maxMetadataBytes, len(metadata), bytes)
	case nul:
		c.fail("metadata", "must not contain NUL")
	}
}

func (c *check) vehicleType(value *string) {
	odd := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '-' }
	if *value = cmp.Or(strings.ToLower(*value), defaultVehicleType); len(*value) > maxVehicleType || strings.ContainsFunc(*value, odd) {
		c.fail("vehicleType", "must be up to %d letters, digits, hyphens and underscores", maxVehicleType)
	}
}

func (c *check) time(field string, t *timestamppb.Timestamp) {
	if t != nil && !t.IsValid() {
		c.fail(field, "is not a valid time")
	}
}

func (c *check) onPartition(value onecabv1.OnPartition) {
	if _, known := onecabv1.OnPartition_name[int32(value)]; !known {
		c.fail("onPartition", "has the unknown value %d", value)
	}
}

func (c *check) city(cities *directory, id string) {
	switch {
	case id == "":
		c.fail("cityId", "is required")
	case !cities.knows(id):
		c.fail("cityId", "names no city: %.48q", id)
	}
}

func (c *check) optionalCity(cities *directory, id string) {
	if id != "" {
		c.city(cities, id)
	}
}

func (c *check) region(t *topology.Topology, field, name string) {
	if t.Region(name) == nil {
		c.fail(field, "names no region: %.48q", name)
	}
}

func (c *check) tenure(t *topology.Topology, ownerField, epochField string, tenure ledger.Tenure) {
	c.region(t, ownerField, tenure.Owner)
	if owner := t.Region(tenure.Owner); owner != nil && tenure.Epoch.RegionNumber() != owner.Number {
		c.fail(epochField, "is not one of %s, whose epochs end in %02d", owner.Name, owner.Number)
	}
}
