VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X main.version=$(VERSION)
BUILD   := -trimpath -ldflags '$(LDFLAGS)'

.DEFAULT_GOAL := help
.PHONY: help build install demo test servers lint cross dist docs torture bench bench-backlog bench-scale bench-sync bench-sinks bench-brokers bench-idle bench-triggers

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## build bin/tablefeed
	CGO_ENABLED=0 go build $(BUILD) -o bin/tablefeed ./cmd/tablefeed

install: ## install tablefeed in GOBIN, by default ~/go/bin
	CGO_ENABLED=0 go install $(BUILD) ./cmd/tablefeed

demo: build ## feed a small SQLite shop into the embedded index, in ./demo
	bin/tablefeed demo demo

test: ## run the tests on the servers that are installed; RACE=1 adds the race detector
	@go run ./internal/testserver/withservers sh -c 'go test "$$@" ./...; status=$$?; go -C bench test "$$@" ./... && exit $$status' \
		test $(if $(filter 1,$(RACE)),-race) $(ARGS)

servers: ## install the databases, search servers and brokers for the tests
	scripts/install.sh debian mysql opensearch meilisearch

lint: ## run golangci-lint and go vet
	scripts/lint.sh

cross: ## compile for macOS and Windows
	GOOS=darwin go build ./...
	GOOS=windows go build ./...

DIST    ?= dist
TARGETS ?= $(foreach os,linux darwin windows,$(os)/amd64 $(os)/arm64)

dist: ## build binaries, .deb packages and SHA256SUMS in ./dist; TARGETS=linux/amd64 builds fewer
	@packaging/dist.sh '$(DIST)' '$(VERSION)' '$(TARGETS)' $(BUILD)

docs: ## write the settings' reference from their declarations
	go test ./connector -run TestReference -update

torture: ## kill the connector 1,000 times under load, then compare index and table
	go test ./torture -run TestTorture -timeout 0 -v -args -full

bench: build bin/bento ## run the matrix of cases beside Bento; options in ARGS, such as ARGS='-only postgres,keys -rounds 1'
	go -C bench run . -bin ../bin $(ARGS)

bench-backlog: build ## drain 1 million and 10 million events, to show flat memory and a steady rate
	go -C bench run . -bin ../bin -backlog $(ARGS)

bench-scale: build ## time dead letters, status, the page and subscriptions at one size and at ten times it
	go -C bench run . -bin ../bin -scale $(ARGS)

bench-sync: build ## measure a sync task, backfill and verify; options in ARGS, such as ARGS=-opensearch
	go -C bench run . -bin ../bin -sync $(ARGS)

bench-sinks: build ## drain one table into each kind of sink; options in ARGS, such as ARGS='-only bulk,file'
	go -C bench run . -bin ../bin -sinks $(ARGS)

bench-brokers: build ## time table to queue and queue to index on RabbitMQ, each beside a bare loop
	go -C bench run . -bin ../bin -brokers $(ARGS)

bench-idle: build ## measure CPU, memory and connections of 100 idle tasks; options in ARGS, such as ARGS='-server mariadb'
	go -C bench run ./idle -bin ../bin $(ARGS)

bench-triggers: ## time the application's writes without and with the triggers of init
	go test ./internal/capture -run '^$$' -bench 'Triggers//rows=1$$' -benchtime 300x
	go test ./internal/capture -run '^$$' -bench 'Triggers//rows=100000' -benchtime 1x

bin/bento: $(addprefix bench/bento/,main.go go.mod go.sum)
	@echo 'Building Bento, which takes a few minutes the first time.'
	GOWORK=off go -C bench/bento build -o ../../$@ .
	@touch $@
