package inbound

import (
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// MaxListed is more items than the list of any request may have.
const MaxListed = 4096

// Codec is gRPC's own, but stops at item MaxListed of a request's list: a megabyte
// of empty items would take seventy decoded. The method then refuses the list as too
// long, by name, where an error from here would reach the caller as INTERNAL.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(grpcproto.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	m, ok := into.(proto.Message)
	if !ok || data.Len() <= SmallRequest {
		return c.CodecV2.Unmarshal(data, into)
	}
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	wire, fields := whole.ReadOnlyData(), m.ProtoReflect().Descriptor().Fields()
	end := 0
	for listed := 0; end < len(wire) && listed < MaxListed; {
		number, kind, length := protowire.ConsumeField(wire[end:])
		if length < 0 {
			return protowire.ParseError(length)
		}
		if field := fields.ByNumber(number); field != nil && field.IsList() && kind == protowire.BytesType {
			listed++
		}
		end += length
	}
	return proto.Unmarshal(wire[:end], m)
}
