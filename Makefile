# `make build` and `make test` need only Go. The other targets also use the
# programs pinned in .tools/environment.yml: `make tools` installs those.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

TOOLS := $(CURDIR)/.tools/env
export PATH := $(TOOLS)/bin:$(PATH)
# Everything is compiled as a release is, so that tests, the programs that they build, linters and
# releases share one set of compiled packages. Only the race detector needs another.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist/release
BENCH ?= all
BENCH_NEEDS_1_0 = $(findstring all,$(subst callers,,$(BENCH)))$(findstring restart,$(BENCH))$(findstring import,$(BENCH))
FUZZTIME ?= 5m
SIMTIME ?= 5m
# On a busy machine the end-to-end tests can need more than Go's ten minutes. Each has its own deadline.
# Vet is left to "make lint".
GO_TEST = go test -timeout 30m -vet=off
# By default Go may spend a minute on shrinking each new input, and fuzz nothing meanwhile.
FUZZ = go test -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 10x -fuzz
# ./... stops at the provider's module, so each target names it.
PROVIDER := cmd/terraform-provider-allot
PYTHON_FILES = $(shell git ls-files '*.py')
# A race takes two goroutines: these are the packages whose code or tests start one, share state between
# some, or run a server. The two left out run one short command after another.
CONCURRENT = '^\s*go \w|\.Go\(|AfterFunc\(|\.Parallel\(\)|"sync(/atomic)?"|/httptest"|/clustertest"'
RACE_PACKAGES = $(filter-out ./cmd/allot/ ./cmd/allot-cni/e2e/ ./jepsen/bench/% ./$(PROVIDER)/%,\
	$(filter $(sort $(dir $(shell grep -rlE --include '*.go' $(CONCURRENT) ./*/))),$(dir $(shell find ./*/ -name '*_test.go'))))
# An integration test has the build tag "integration" and is named TestIntegration...
INTEGRATION_PACKAGES = $(filter-out ./$(PROVIDER)/%,$(sort $(dir $(shell grep -rl --include '*_test.go' '^func TestIntegration' ./*/))))

# golangci-lint reads the tree with the tags "faults" and "integration", which hide these.
UNTAGGED_FILES = $(shell grep -rlE --include '*.go' '^//go:build !(faults|integration)' ./*/)

# $(call need,PROGRAM...) stops with advice unless every program is on PATH.
need = @for program in $(1); do command -v $$program >/dev/null || \
	{ echo "$$program is not installed: run 'make tools', or put it on PATH" >&2; exit 1; }; done

.PHONY: help build dist test test-race test-integration test-provider compile compile-race fuzz sim jepsen jepsen-full jepsen-mutants
.PHONY: bench bench-build lint lint-go lint-bench lint-provider lint-proto lint-python generate fixtures tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the programs into bin/
	go build -ldflags '-X github.com/allot-ipam/allot/cmd/internal/version.stamped=$(VERSION)' -o bin/ ./cmd/...

dist: ## Make the archives, packages and wheel in dist/release (PLATFORMS=linux/amd64 for one)
	.release/build '$(VERSION)' '$(DIST)' $(PLATFORMS)

test: ## Run the tests that need only Go
	$(GO_TEST) ./...
	cd $(PROVIDER) && $(GO_TEST) ./...

test-race: ## Run the tests, with fewer random cases and no fault runs, under the race detector (needs a C compiler)
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race -short $(sort $(RACE_PACKAGES))

test-integration: test-provider ## Test against real third-party programs
	$(call need,curl grpcurl busybox chromium dhclient dhcpd dhcrelay dnsmasq kea-dhcp4 ping weed)
	$(GO_TEST) -count=1 -p 4 -parallel 3 -tags integration -run '^TestIntegration' $(INTEGRATION_PACKAGES)

test-provider: ## Test only the Terraform provider, against OpenTofu
	$(call need,tofu)
	cd $(PROVIDER) && $(GO_TEST) -count=1 -parallel 3 -tags integration -run '^TestIntegration' ./e2e

# These fill the build cache for "test" and "test-race". The compiler is faster with a lazier
# collector, which the tests themselves must not inherit.
compile:
	GOGC=400 go list -export -test ./... >/dev/null
	GOGC=400 go list -export -tags faults ./cmd/allot >/dev/null
	GOGC=400 go -C $(PROVIDER) list -export -test ./... >/dev/null

compile-race:
	GOGC=400 CGO_ENABLED=1 go list -export -test -race $(sort $(RACE_PACKAGES)) >/dev/null

fuzz: ## Run every fuzz target, each for FUZZTIME
	@grep -ro --include '*_test.go' '^func Fuzz[A-Za-z0-9]*' ./*/ | while IFS=': ' read -r file _ name; do \
		echo "== $$name in $${file%/*}"; $(FUZZ) "^$$name"'$$' "$${file%/*}"; done

sim: ## Simulate clusters under random faults for SIMTIME (MUTANT=NAME tries a broken build)
	$(if $(MUTANT),edits=$$(mktemp -d) && trap 'rm -rf "$$edits"' EXIT && overlay=$$(go run ./cmd/allot-jepsen overlay $(MUTANT) "$$edits") &&) \
	go test $(if $(MUTANT),-overlay "$$overlay") -count=1 -timeout 0 -v -run '^TestSimulation$$' ./jepsen/sim -sim.for $(SIMTIME)

jepsen: ## Run every fault on three nodes with a greedy tenant, then on two regions (some faults need root)
	go run ./cmd/allot-jepsen --seed 2 --mixed 8 --secure --greedy $(JEPSEN)
	go run ./cmd/allot-jepsen regions $(JEPSEN_REGIONS)

jepsen-full: build ## Run twenty seeds on three nodes, and five on five nodes
	bin/allot-jepsen --seeds 20 --min-acknowledged 1000000 $(JEPSEN)
	bin/allot-jepsen --seeds 5 --seed 21 --nodes 5 $(JEPSEN)

jepsen-mutants: build ## Show that the harness catches broken builds (needs root)
	bin/allot-jepsen mutants

bench: build bench-build $(if $(BENCH_NEEDS_1_0),bin/bench/allot-1.0) ## Measure beside etcd and PostgreSQL (BENCH=quick for the first four rows)
	@bin/bench/bench --rows $(BENCH) $(BENCHFLAGS)

# etcd is built as allot is, and from a module of its own, which keeps it out of go.mod.
bench-build:
	go -C jepsen/bench build -o $(CURDIR)/bin/bench/bench .
	go -C jepsen/bench build -o $(CURDIR)/bin/bench/etcd go.etcd.io/etcd/server/v3
	go build -o bin/bench/allot-without-log -overlay "$$(go run ./cmd/allot-jepsen overlay no-change-log bin/bench/edits)" ./cmd/allot

# Release 1.0 comes from the history, which a shallow clone lacks.
bin/bench/allot-1.0:
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive 7beee84 | tar -x -C "$$source" && \
	go -C "$$source" build -buildvcs=false -o $(CURDIR)/$@ ./cmd/allot

lint: lint-go lint-bench lint-provider lint-proto lint-python ## Check style, and that generated code is current

lint-go lint-bench lint-provider: export GOGC := 400
lint-go lint-bench lint-provider: export GOMEMLIMIT := 4GiB

lint-go:
	$(call need,golangci-lint)
	golangci-lint run ./...
	for file in $(UNTAGGED_FILES); do golangci-lint run --enable-only govet "$$file"; done

# ./... stops at the benchmark's module. Its tests start no server.
lint-bench:
	$(call need,golangci-lint)
	cd jepsen/bench && $(GO_TEST) ./... && golangci-lint run ./...

lint-provider:
	$(call need,golangci-lint)
	cd $(PROVIDER) && golangci-lint run ./...

lint-proto:
	$(call need,buf)
	cd rpc && buf lint
	cd rpc && for released in testdata/released/*.binpb; do buf breaking --against "$$released"; done
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	(cd rpc && buf generate --output "$$fresh/rpc") && \
	diff -ru -x '*_test.go' rpc/allotv1 "$$fresh/rpc/allotv1" && \
	diff -u docs/openapi.yaml "$$fresh/docs/openapi.yaml" && \
	diff -u docs/reference/api.md "$$fresh/docs/reference/api.md" || \
	{ echo "a generated file does not match its source: run 'make generate'" >&2; exit 1; }

lint-python:
ifneq ($(PYTHON_FILES),)
	$(call need,ruff mypy)
	ruff check $(PYTHON_FILES)
	ruff format --check $(PYTHON_FILES)
	mypy --ignore-missing-imports $(PYTHON_FILES)
endif

generate: ## Regenerate rpc/allotv1, docs/openapi.yaml and docs/reference
	$(call need,buf)
	cd rpc && buf generate
	go test ./cmd/allot/internal/cli ./cmd/allot/internal/planfile ./cmd/allot-dhcp/internal/cli -run '^TestReference' -update
	go -C $(PROVIDER) test ./internal/provider -run '^TestReference' -update

fixtures: ## Record what this release stores and offers, which later ones must keep (RELEASE=X.Y)
	$(call need,buf)
	@test -n '$(RELEASE)' -a ! -e rpc/testdata/released/$(RELEASE).binpb || { echo "set RELEASE to a new X.Y" >&2; exit 1; }
	go test ./fsm ./cmd/allot ./cmd/allot/e2e -run '^Test.*EveryRelease' -record-release $(RELEASE)
	cd rpc && buf build --exclude-source-info --output testdata/released/$(RELEASE).binpb

tools: ## Install the pinned linters and clients into .tools/env (needs micromamba)
	micromamba create --yes --quiet --prefix $(TOOLS) --override-channels --channel conda-forge --file .tools/environment.yml
