version: v2
# go tool would ignore GOFLAGS, and so compile again what the tests have built already.
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: .
    opt: module=github.com/onecab/onecab
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc]
    out: .
    opt: module=github.com/onecab/onecab
  - local: [go, run, github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway]
    out: .
    strategy: all
    opt:
      - module=github.com/onecab/onecab
      - grpc_api_configuration=proto/http.yaml
  - local: [go, run, github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-openapiv2]
    out: docs/reference
    strategy: all
    exclude_types: [onecab.peer.v1]
    opt:
      - grpc_api_configuration=proto/http.yaml
      - openapi_configuration=docs/reference/openapi.config.yaml
      - allow_merge=true
      - merge_file_name=openapi
      - openapi_naming_strategy=simple
  - local: [go, run, ./internal/cli/reference/protoc-gen-reference]
    out: docs/reference
    strategy: all
    exclude_types: [onecab.peer.v1]
    opt: routes=proto/http.yaml
