BUF      := .tools/buf-v1.75.0/buf
GOLANGCI := .tools/golangci-lint-v2.15.0/golangci-lint

.PHONY: build demo test test-netns simulation lint generate check-generated

build:
	go build -o bin/onecab ./cmd/onecab

demo: build
	bin/onecab demo

# One package at a time: clusters that starve each other of processor time would
# see partitions that nobody made.
test:
	scripts/install-servers
	go test -race -p 1 -parallel 4 -timeout 15m ./...

simulation:
	ONECAB_SIM_SCHEDULES=1000000 go test -timeout 0 -run TestSchedules ./internal/sim

lint: $(BUF) $(GOLANGCI)
	go vet -tags netns ./...
	$(GOLANGCI) run
	$(BUF) lint
	$(BUF) format --diff --exit-code

generate: $(BUF)
	$(BUF) generate

check-generated: generate
	@changed=$$(git status --porcelain -- pkg/api internal/peerv1 docs/reference); \
	if [ -n "$$changed" ]; then echo "make generate changes these files:"; echo "$$changed"; exit 1; fi
	go mod tidy -diff

# The tools stay out of go.mod, which would otherwise carry their dependencies.
$(BUF):
	GOBIN=$(CURDIR)/$(@D) go install github.com/bufbuild/buf/cmd/buf@$(@D:.tools/buf-%=%)

$(GOLANGCI):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(@D:.tools/golangci-lint-%=%)
