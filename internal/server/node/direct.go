package node

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// directConn is how the HTTP handlers call the gRPC services. It calls unary methods
// as functions, and sends streams over a real connection.
//
// Over that connection a call costs about 15 µs and 130 allocations more. grpc-gateway's
// own direct handlers would not do: they skip interceptors and serve no streams.
type directConn struct {
	grpc.ClientConnInterface
	intercept grpc.UnaryServerInterceptor
	methods   map[string]*directMethod
}

// newDirectConn returns a connection whose direct calls go through an interceptor.
func newDirectConn(rest grpc.ClientConnInterface, intercept grpc.UnaryServerInterceptor) *directConn {
	return &directConn{rest, intercept, map[string]*directMethod{}}
}

// RegisterService implements grpc.ServiceRegistrar.
func (c *directConn) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, m := range desc.Methods {
		name := "/" + desc.ServiceName + "/" + m.MethodName
		c.methods[name] = &directMethod{name, service, m.Handler}
	}
}

// Invoke implements grpc.ClientConnInterface. The method shares the parts of req,
// and res those of its answer.
func (c *directConn) Invoke(ctx context.Context, name string, req, res any, options ...grpc.CallOption) error {
	m, direct := c.methods[name]
	if !direct {
		return c.ClientConnInterface.Invoke(ctx, name, req, res, options...)
	}
	headers, _ := metadata.FromOutgoingContext(ctx)
	ctx = grpc.NewContextWithServerTransportStream(metadata.NewIncomingContext(ctx, headers), m)
	answer, err := m.handle(m.service, ctx, func(into any) error {
		shallowCopy(into, req)
		return nil
	}, c.intercept)
	if err == nil {
		shallowCopy(res, answer)
	}
	return err
}

func shallowCopy(into, from any) {
	to := into.(proto.Message).ProtoReflect()
	from.(proto.Message).ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.Set(field, value)
		return true
	})
}

// directMethod is also the grpc.ServerTransportStream that tells a handler its name. No
// unary method of onecab's sends headers.
type directMethod struct {
	name    string
	service any
	handle  grpc.MethodHandler
}

func (m *directMethod) Method() string             { return m.name }
func (*directMethod) SetHeader(metadata.MD) error  { return nil }
func (*directMethod) SendHeader(metadata.MD) error { return nil }
func (*directMethod) SetTrailer(metadata.MD) error { return nil }
