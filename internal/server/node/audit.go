package node

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
)

// audit logs an operator's action, refused or not, on the node that the operator called.
func audit(ctx context.Context, method string, req any, err error) {
	caller := auth.Caller(ctx)
	if caller.Subject == "" || !caller.Audited(method) || gateway.Forwarded(ctx) {
		return
	}
	request, _ := protojson.Marshal(req.(proto.Message)) // null, if it holds an impossible time
	reason, _ := apierror.Read(err)
	slog.InfoContext(ctx, "audit", "subject", caller.Subject, "role", caller.Role, "method", method,
		"request", json.RawMessage(request), "outcome", cmp.Or(string(reason), status.Code(err).String()))
}
