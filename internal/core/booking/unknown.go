package booking

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// unknownFields are the fields of a message that a newer release wrote and this one
// cannot read, still encoded. Every write passes them on.
type unknownFields string

func unknownOf(m proto.Message) unknownFields { return unknownFields(m.ProtoReflect().GetUnknown()) }

func (u unknownFields) addTo(m proto.Message) {
	if u != "" {
		m.ProtoReflect().SetUnknown([]byte(u))
	}
}

// over returns u, preceded by those of other's fields that u lacks. An unknown field may be a
// list or a single value, and protobuf's decoding suits both: a release that knows a field
// reads both sides' items of a list, and u's value of anything else.
func (u unknownFields) over(other unknownFields) unknownFields {
	own := u.split()
	missing := slices.DeleteFunc(other.split(), func(field string) bool { return slices.Contains(own, field) })
	return unknownFields(strings.Join(missing, "")) + u
}

func (u unknownFields) split() (fields []string) {
	for rest := []byte(u); len(rest) > 0; {
		_, _, length := protowire.ConsumeField(rest) // Unmarshal has checked them
		fields, rest = append(fields, string(rest[:length])), rest[length:]
	}
	return fields
}

// replacing returns payment with the unknown fields of the one that it replaces added.
func replacing(payment, replaced *onecabv1.Payment) *onecabv1.Payment {
	if payment == nil || unknownOf(replaced)+unknownOf(replaced.GetHeld()) == "" {
		return payment
	}
	payment = proto.CloneOf(payment)
	unknownOf(payment).over(unknownOf(replaced)).addTo(payment)
	if held := payment.GetHeld(); held != nil && sameAmount(held, replaced.GetHeld()) {
		unknownOf(held).over(unknownOf(replaced.GetHeld())).addTo(held)
	}
	return payment
}
