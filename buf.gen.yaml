version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/onecab/onecab
  - local: [go, tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/onecab/onecab
  - local: [go, tool, protoc-gen-grpc-gateway]
    out: .
    strategy: all
    opt:
      - module=github.com/onecab/onecab
      - grpc_api_configuration=proto/http.yaml
