# Starts throwaway RabbitMQ nodes for one command, unless RMQTOPO_TEST_URL names brokers.
WITH_BROKERS = go run ./internal/testing/testbroker/withbrokers
DEMO_FILE = examples/orders.yaml

.PHONY: test test-race demo sandbox lint test-cluster test-upgrade bench bench-offline bench-plan bench-growth bench-messages differential soak generate baseline fuzz

# Every test, on RabbitMQ 4.2 and 3.13. The race detector makes tests ten times as costly,
# so it is kept for the packages that run goroutines of their own. `make lint` runs go vet.
CONCURRENT = ./apply/... ./internal/broker/... ./internal/migrate ./cmd/internal/dlq
GO_TEST = go test -vet=off -timeout 20m
test:
	$(WITH_BROKERS) sh -c '$(GO_TEST) -race $(CONCURRENT) && $(GO_TEST) $(filter-out $(shell go list $(CONCURRENT)),$(shell go list ./...))'

# Every test under the race detector.
test-race:
	$(WITH_BROKERS) $(GO_TEST) -race ./...

# Validates, plans, applies and simulates an example on a throwaway broker.
demo:
	go build -o rmqtopo .
	$(WITH_BROKERS) -versions 4.2.5 sh examples/demo.sh $(DEMO_FILE)

# Opens a shell whose RMQTOPO_URL is that of a throwaway broker. Leaving the shell removes the broker.
sandbox:
	$(WITH_BROKERS) -versions 4.2.5 sh -c '"$${SHELL:-sh}" || true'

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags cluster,upgrade ./...
	golangci-lint run
	cd .ci/js && npm install --silent --no-package-lock --no-audit && npx tsc

# Applies and migrates on three-node clusters while a node is killed. It takes minutes.
test-cluster:
	go test -tags cluster -count 1 -timeout 30m -v -run TestCluster ./internal/migrate

# Runs upgrade-check on 3.13 nodes, upgrades them in place to 4.2, and tries each prediction and fix. It takes minutes.
test-upgrade:
	go test -tags upgrade -count 1 -timeout 30m -v -run TestUpgrade ./cmd/internal/upgrade

# Each figure of docs/performance.md beside its baseline. The four parts also run alone.
BENCH = go test -p 1 -run '^$$' -timeout 60m
bench: bench-offline bench-plan bench-growth bench-messages

bench-offline:
	$(BENCH) -bench 'Validate|Diff|Simulate' -benchtime 7x ./internal/testing/bench

bench-plan:
	$(WITH_BROKERS) $(BENCH) -bench 'EmptyPlan|FirstApply' -benchtime 7x ./internal/testing/bench

bench-growth:
	$(WITH_BROKERS) $(BENCH) -bench 'PlanLarge|PlanManyVhosts' -benchtime 7x ./internal/testing/bench

bench-messages:
	$(WITH_BROKERS) $(BENCH) -bench . -benchtime 1x ./internal/migrate ./cmd/internal/dlq

# Plays random topologies and messages on each broker, and compares the simulator with it.
# VERSIONS may name any releases that conda-forge has.
CASES = 5000
LINK_CASES = 1000
SEED = 7
differential: VERSIONS = 4.2.5,4.1.3,3.13.7
differential:
	$(WITH_BROKERS) -versions $(VERSIONS) go test -count 1 -timeout 2h -v ./cmd/internal/livetest/differential -cases $(CASES) -link-cases $(LINK_CASES) -seed $(SEED)

# Applies random changes under traffic and faults, and accounts for every confirmed message.
# NODE_FAULTS is how many migrating rounds in a hundred kill a node or raise an alarm.
# SEEDS, separated by commas, replaces ROUNDS and FIRST_SEED.
ROUNDS = 300
FIRST_SEED = 1
SEEDS =
VERSIONS = 4.2.5,3.13.7
NODES = 1
AT_ONCE = 18
NODE_FAULTS = 15
BINARY =
soak:
	go test -count 1 -timeout 0 -v -run TestSoak ./internal/testing/soak -rounds $(ROUNDS) -seed $(FIRST_SEED) -seeds '$(SEEDS)' \
		-versions $(VERSIONS) -nodes $(NODES) -at-once $(AT_ONCE) -node-faults $(NODE_FAULTS) -binary '$(abspath $(BINARY))'

# Rewrites the settings in the JSON Schema, docs/rules.md, docs/hazards.md and the reference part of docs/commands.md.
generate:
	go test ./topology -run TestSchemaFollows -update
	go test ./cmd -run TestGeneratedPages -update

# At a release, makes this checkout what later ones must stay compatible with. It checks first,
# so that it cannot hide a removal.
RELEASED = go test -count 1 -run '^TestReleased' ./internal/testing/released ./cmd/internal/dlq
baseline:
	$(WITH_BROKERS) sh -c "$(RELEASED) && $(RELEASED) -release"

# Each reader and parser, for FUZZTIME.
FUZZTIME = 5m
fuzz:
	go test ./topology -run '^$$' -fuzz FuzzYAML -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./topology -run '^$$' -fuzz FuzzDefinitions -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/text/units -run '^$$' -fuzz FuzzDuration -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/text/units -run '^$$' -fuzz FuzzSize -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/broker/verbatim -run '^$$' -fuzz FuzzMessages -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
