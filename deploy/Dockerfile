# From the repository's root: docker build -f deploy/Dockerfile -t onecab .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -o onecab \
    -ldflags "-s -w -X github.com/onecab/onecab/internal/base/release.version=$VERSION" ./cmd/onecab

FROM scratch
# For the payment provider, and any database or collector with a public certificate.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/onecab /onecab
USER 65532:65532
# gRPC, HTTP, metrics and probes, peers
EXPOSE 7100 7101 7102 7103
ENTRYPOINT ["/onecab"]
