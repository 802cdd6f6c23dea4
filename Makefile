GUESTS = -p bank -p bare -p batched -p bulk-sink -p conformance -p conformance-batch -p everyday -p malformed -p orders \
	-p probe -p probe-simple -p sql -p waiter -p webhook -p workloads -p workloads-async
# End-to-end tests mostly wait for timers, so more of them run at once than there are cores.
E2E_THREADS ?= 5
# Run without Cargo, so that several runs need not share its lock.
E2E = target/debug/e2e
# Runs targets side by side. Each one's output is shown when it ends.
TOGETHER = make --no-print-directory --jobs --output-sync=target
# A check of its own would have Clippy go through every dependency again, which takes minutes.
# So `test` has it lint the workspace's crates as they are built.
WITH_CLIPPY = --config 'build.rustc-workspace-wrapper="clippy-driver"' --config 'env.CLIPPY_ARGS="-Dwarnings"'
CRATE_TESTS = cargo test $(BUILD_FLAGS) --locked --workspace -- --skip on_kafka:: --skip soak::
KAFKA_3 = 3.9.2
# What also runs on older brokers. They lack the `consumer` protocol, and 2.4 lacks Kafka's newer tools.
CORE_PER_PROTOCOL = \
	a_join_and_a_leave_repeat_nothing_however_rare_the_commits \
	kept_partitions_flow_while_revoked_ones_drain \
	only_the_unfinished_record_runs_again_after_a_crash \
	a_redrive_keeps_identities_and_repeats_nothing
CORE_TESTS = $(CORE_PER_PROTOCOL:%=%::classic) $(CORE_PER_PROTOCOL:%=%::zookeeper) \
	an_absent_dead_letter_topic_blocks_until_it_exists an_absent_output_topic_blocks_and_then_keeps_order \
	a_letter_too_large_to_redrive the_example_routes_retries_and_dead_letters \
	truncation::records_that_replace_a_lost_end
RUN_CORE_TESTS = tests/with-cluster $(E2E) $(CORE_TESTS) --test-threads $(E2E_THREADS)

.PHONY: demo test lint unit sdk-tests e2e soak kafka-3 oldest-kafka simulate chaos measure bench fuzz release
.PHONY: on-shared-cluster on-own-clusters languages shared-lane lint-lane lint-rest binaries programs guests tools

## Run the example's sample orders on the embedded broker. Needs no Java and no Kafka.
demo:
	tests/setup build
	cargo build --locked --release --target wasm32-wasip2 -p orders
	cargo run --locked --bin penstock -- dev target/wasm32-wasip2/release/orders.wasm --config examples/orders/penstock.toml --records examples/orders/records.jsonl

## Everything that CI runs. What waits for servers and what only computes go side by side.
test: SHELL = bash -o pipefail
test: export CARGO_INCREMENTAL = 0
test: export BUILD_FLAGS = $(WITH_CLIPPY)
test:
	tests/setup build
	tests/setup lint
	$(TOGETHER) binaries tools
# A lane that fails may end long before the others, so its failures are repeated last.
	tests/with-cluster $(TOGETHER) --old-file=binaries shared-lane on-own-clusters languages lint-lane 2>&1 \
		| tee target/test.log || { grep --text --after-context=2 -e 'panicked at' -e '^make.*\*\*\*' target/test.log; false; }

lint: lint-rest
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-rest:
	tests/setup build
	tests/setup lint
	cargo fmt --all --check
	rustfmt --edition 2024 --check host/core/fuzz/*.rs
# Nothing is linked, so libFuzzer itself need not be compiled.
	CUSTOM_LIBFUZZER_PATH=./libunused.a cargo clippy --locked --manifest-path host/core/fuzz/Cargo.toml --target-dir target/fuzz -- -D warnings
	cargo clippy --locked --release --target wasm32-wasip2 -p penstock-sdk $(GUESTS) -- -D warnings
	target/venv/bin/ruff check
	target/venv/bin/ruff format --check
	target/venv/bin/mypy --strict
	tests/setup sdks
	tests/sdks lint
	tests/bench/peers/run --check-types
	tests/setup operations
	target/operations/promtool check rules deploy/alerts.yml
	target/operations/promtool test rules tests/alerts.yml
	shellcheck .ci/run tests/sdks tests/setup tests/msk-token tests/with-cluster tests/bench/peers/run

## The tests that need no server.
unit: binaries sdk-tests
	$(CRATE_TESTS)

sdk-tests:
	tests/setup sdks
	tests/sdks unit

## The real binary on real servers. ONLY=word picks tests by name.
e2e: binaries tools
ifdef ONLY
	tests/with-cluster $(E2E) $(ONLY) --test-threads $(E2E_THREADS)
else
	tests/with-cluster $(TOGETHER) on-shared-cluster on-own-clusters languages
endif

## What takes too long for CI: tests that repeat for minutes, the whole model check, chaos,
## and a trial of the benchmark with its JVM peers.
soak: binaries tools
	tests/with-cluster cargo test --locked --workspace -- soak:: --test-threads 3
	target/debug/chaos --seconds 30 --seed 1
	target/debug/chaos --bank --seconds 60 --seed 1
	target/debug/chaos --ledger --seconds 60 --seed 1
	tests/with-cluster target/debug/bench --size tiny --out target/tiny-bench

## The core of those tests on Kafka 3.9, and on the oldest release that docs/guarantees.md names.
kafka-3: CORE_KAFKA = $(KAFKA_3)
oldest-kafka: CORE_KAFKA = 2.4.1
kafka-3 oldest-kafka: binaries tools
	KAFKA_VERSION=$(CORE_KAFKA) $(RUN_CORE_TESTS)

## The simulator alone: SEEDS=17 replays one seed, and SEEDS=0..200000 runs a range.
simulate:
	cargo test --locked -p penstock-core --test core -- every_seed --nocapture

## Three release hosts and three brokers under faults. ARGS="--seconds 400 --seed 7" changes the run.
chaos: release
	target/release/chaos $(ARGS)

## The host beside a bare poll loop and the JVM peers. ARGS="--size quick" takes under five minutes.
bench: release
	tests/setup sdks
	tests/with-cluster --tuned target/release/bench $(ARGS)

## The figures in docs/performance.md that have no peer.
measure: release
	tests/setup sdks
	tests/with-cluster --tuned target/release/measure $(ARGS)

## Fuzz the readers of commit metadata and of turns, each for a minute or as ARGS tells libFuzzer.
fuzz:
	cargo fuzz --version || cargo install --locked cargo-fuzz
	for reader in checkpoint turn; do \
		cargo fuzz run --fuzz-dir host/core/fuzz --sanitizer none $$reader -- -max_total_time=60 -malloc_limit_mb=64 $(ARGS) || exit; \
	done

# The parts of `test` and `e2e` that run side by side. They expect `binaries`, `tools` and a cluster.
on-shared-cluster:
	$(E2E) on_kafka:: --skip own_cluster:: --skip languages:: --skip soak:: --test-threads $(E2E_THREADS)

on-own-clusters:
	$(E2E) own_cluster:: --test-threads 1

languages:
	$(E2E) languages:: --skip soak:: --test-threads 1

# Each lane takes about as long as the others.
shared-lane: on-shared-cluster
	KAFKA_VERSION=$(KAFKA_3) $(RUN_CORE_TESTS)
	target/debug/bench --size tiny --contenders penstock,on-json,bare-loop,bare-hyper --out target/tiny-bench
	$(CRATE_TESTS)

# Lint gets the time that the tests leave, so that it delays none of their timers.
lint-lane:
	nice -n 19 make --jobs=1 lint-rest sdk-tests

binaries: guests programs

# `cargo test` alone does not build a binary that another package's tests run.
programs:
	tests/setup build
	mkdir -p target
	cargo build $(BUILD_FLAGS) --locked --workspace --bins --tests --message-format=json-render-diagnostics >target/built.json
	ln -sf "$$(sed -n 's|.*"executable":"\([^"]*/deps/e2e-[^"]*\)".*|\1|p' target/built.json)" $(E2E)

tools:
	tests/setup servers
	tests/cluster archive-classes
	tests/schemas/run install
	tests/setup sdks
	tests/setup operations

release: guests
	tests/setup servers
	cargo build --locked --release --workspace --bins

guests:
	tests/setup build
	cargo build --locked --release --target wasm32-wasip2 $(GUESTS)
