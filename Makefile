BUF_VERSION      := 1.75.0
GOLANGCI_VERSION := 2.12.2

BUF      := .tools/buf-v$(BUF_VERSION)/buf
GOLANGCI := .tools/golangci-lint-v$(GOLANGCI_VERSION)/golangci-lint

# Vetting is left to lint.
TEST := go test -race -vet=off -timeout 15m

.PHONY: build demo quick test test-schedules test-netns test-deploy test-mutants drills simulation soak bench dist lint generate check-generated

build:
	go build -o bin/onecab ./cmd/onecab

demo: build
	bin/onecab demo

# The loop between edits: the packages of the server and the client, on real PostgreSQL and
# Redis, and 400 simulated schedules. It starts no cluster, and does without the race detector.
quick:
	scripts/install-servers
	ONECAB_SIM_SCHEDULES=400 go test -vet=off -p 4 ./internal/lab/sim ./pkg/... \
		$$(go list ./internal/... | grep -vE '/internal/(cli|lab|testkit)')

# Starved of processor time, regions see partitions that nobody made. So the suites under
# test/ go two at a time, and the drills, which keep to a timeline, go alone.
test:
	scripts/install-servers --proxies
	scripts/install-browser
	$(TEST) $$(go list ./... | grep -v /test/)
	$(TEST) -p 2 -parallel 4 $$(go list ./test/... | grep -v /test/drill)
	$(TEST) -parallel 4 ./test/drill
	$(MAKE) test-schedules

# Without the race detector, the simulation gets through thousands of schedules.
test-schedules:
	go test -vet=off -run TestSchedules ./internal/lab/sim

# Needs root.
test-netns:
	scripts/install-servers
	scripts/install-netns-tools
	$(TEST) -tags netns ./test/netns

test-deploy:
	scripts/install-servers
	scripts/install-deploy-tools
	PATH=$(CURDIR)/.tools/deploy/bin:$$PATH $(TEST) -tags deploy -skip '$(SKIP)' ./test/deploy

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
	scripts/install-linter buf $(BUF_VERSION)

$(GOLANGCI):
	scripts/install-linter golangci-lint $(GOLANGCI_VERSION)
