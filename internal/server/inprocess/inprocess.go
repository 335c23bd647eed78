// Package inprocess calls gRPC services within their own process, so that an HTTP
// request is not encoded and decoded a second time on its way to them.
package inprocess

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Conn is a connection to the services that are registered on it. Their unary
// methods are called directly; all else goes over a real connection.
type Conn struct {
	grpc.ClientConnInterface
	intercept grpc.UnaryServerInterceptor
	methods   map[string]*method
}

// New returns a connection whose direct calls go through an interceptor.
func New(rest grpc.ClientConnInterface, intercept grpc.UnaryServerInterceptor) *Conn {
	return &Conn{rest, intercept, map[string]*method{}}
}

// RegisterService implements grpc.ServiceRegistrar.
func (c *Conn) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, m := range desc.Methods {
		name := "/" + desc.ServiceName + "/" + m.MethodName
		c.methods[name] = &method{name, service, m.Handler}
	}
}

// Invoke implements grpc.ClientConnInterface. The method shares the parts of req,
// and res those of its answer.
func (c *Conn) Invoke(ctx context.Context, name string, req, res any, options ...grpc.CallOption) error {
	m, direct := c.methods[name]
	if !direct {
		return c.ClientConnInterface.Invoke(ctx, name, req, res, options...)
	}
	headers, _ := metadata.FromOutgoingContext(ctx)
	ctx = grpc.NewContextWithServerTransportStream(metadata.NewIncomingContext(ctx, headers), m)
	answer, err := m.handle(m.service, ctx, func(into any) error {
		share(into, req)
		return nil
	}, c.intercept)
	if err == nil {
		share(res, answer)
	}
	return err
}

func share(into, from any) {
	to := into.(proto.Message).ProtoReflect()
	from.(proto.Message).ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.Set(field, value)
		return true
	})
}

// method is also the grpc.ServerTransportStream that tells a handler its name. No
// unary method of onecab's sends headers.
type method struct {
	name    string
	service any
	handle  grpc.MethodHandler
}

func (m *method) Method() string             { return m.name }
func (*method) SetHeader(metadata.MD) error  { return nil }
func (*method) SendHeader(metadata.MD) error { return nil }
func (*method) SetTrailer(metadata.MD) error { return nil }
