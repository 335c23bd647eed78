BUF      := .tools/buf-v1.75.0/buf
GOLANGCI := .tools/golangci-lint-v2.15.0/golangci-lint

.PHONY: build demo test test-netns test-deploy test-mutants drills simulation soak bench dist lint generate check-generated

build:
	go build -o bin/onecab ./cmd/onecab

demo: build
	bin/onecab demo

# Packages that run clusters go one at a time: starved of processor time, their
# regions would see partitions that nobody made. The simulation runs again without
# the race detector, which lets it through thousands of schedules. Vetting is left to lint.
test:
	scripts/install-servers --proxies
	scripts/install-browser
	go test -race -vet=off -timeout 15m $$(go list ./... | grep -v /test/)
	go test -race -vet=off -timeout 15m -p 1 -parallel 4 ./test/...
	go test -vet=off -run TestSchedules ./internal/lab/sim

# Needs root.
test-netns:
	scripts/install-servers
	scripts/install-netns-tools
	go test -race -tags netns ./test/netns

test-deploy:
	scripts/install-servers
	scripts/install-deploy-tools
	PATH=$(CURDIR)/.tools/deploy/bin:$$PATH go test -race -vet=off -tags deploy -skip '$(SKIP)' ./test/deploy

# Takes safeguards out of the source, and requires the simulation and the drills to notice.
test-mutants:
	scripts/install-servers
	go test -tags mutants -p 1 -run 'TestItBites|TestABrokenCluster' ./internal/lab/sim ./test/drill

# Every built-in drill on a throwaway cluster, one at a time: about half a minute each.
SEEDS ?= 1 2 345275
drills: build
	scripts/install-servers
	for drill in $$(bin/onecab drill list | awk 'NR > 1 {print $$1}'); do \
		for seed in $(SEEDS); do bin/onecab drill run $$drill --local --seed $$seed || exit; done; \
	done

simulation:
	ONECAB_SIM_SCHEDULES=1000000 go test -timeout 0 -run TestSchedules ./internal/lab/sim

bench:
	scripts/install-servers
	go run ./bench $(BENCH)

soak:
	$(MAKE) bench BENCH="-only soak -rounds 1"

dist:
	scripts/dist

# With -race the linters reuse the packages that the tests have compiled.
lint: $(BUF) $(GOLANGCI)
	go vet -race -tags netns,deploy,mutants ./...
	GOFLAGS="$$GOFLAGS -race" $(GOLANGCI) run
	$(BUF) lint
	$(BUF) format --diff --exit-code
	released=$$(scripts/released-source) && $(BUF) breaking --against "$$released"

generate: $(BUF)
	$(BUF) generate
	go generate ./...

check-generated: generate
	@changed=$$(git status --porcelain -- pkg/api internal/wire/peerv1 docs/reference); \
	if [ -n "$$changed" ]; then echo "make generate changes these files:"; echo "$$changed"; exit 1; fi
	go mod tidy -diff

# The tools stay out of go.mod, which would otherwise carry their dependencies.
$(BUF):
	GOBIN=$(CURDIR)/$(@D) go install github.com/bufbuild/buf/cmd/buf@$(@D:.tools/buf-%=%)

$(GOLANGCI):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(@D:.tools/golangci-lint-%=%)
