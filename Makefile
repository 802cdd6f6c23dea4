GUESTS = -p bare -p batched -p bulk-sink -p conformance -p conformance-batch -p orders -p probe -p webhook -p workloads
# End-to-end tests mostly wait for timers, so more of them run at once than there are cores.
E2E_THREADS ?= 5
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

.NOTPARALLEL:
.PHONY: demo test lint unit e2e kafka-3 oldest-kafka simulate chaos measure bench fuzz short-chaos tiny-bench release binaries guests

## Run the example's sample orders on the embedded broker. Needs no Java and no Kafka.
demo:
	tests/setup build
	cargo build --locked --release --target wasm32-wasip2 -p orders
	cargo run --locked --bin penstock -- dev target/wasm32-wasip2/release/orders.wasm --config examples/orders/penstock.toml --records examples/orders/records.jsonl

## Everything that CI runs.
test: lint unit e2e kafka-3 short-chaos tiny-bench

lint:
	tests/setup build
	tests/setup lint
	cargo fmt --all --check
	rustfmt --edition 2024 --check host/core/fuzz/checkpoint.rs
	cargo clippy --locked --manifest-path host/core/fuzz/Cargo.toml --target-dir target -- -D warnings
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --target wasm32-wasip2 -p penstock-sdk $(GUESTS) -- -D warnings
	target/venv/bin/ruff check
	target/venv/bin/ruff format --check
	target/venv/bin/mypy --strict
	tests/setup sdks
	tests/sdks lint
	tests/setup operations
	target/operations/promtool check rules deploy/alerts.yml
	target/operations/promtool test rules tests/alerts.yml
	shellcheck .ci/run tests/sdks tests/setup tests/with-cluster tests/bench/peers/run

## The tests that need no server.
unit: binaries
	tests/setup sdks
	tests/sdks unit
	cargo test --locked --workspace -- --skip on_kafka::

## The real binary on real servers. ONLY=word picks tests by name.
e2e: binaries
	tests/setup servers
	tests/setup sdks
	tests/setup operations
	tests/with-cluster cargo test --locked --workspace --test e2e -- $(or $(ONLY),on_kafka::) --test-threads $(E2E_THREADS)

## The core of those tests on Kafka 3.9, and on the oldest release that docs/guarantees.md names.
kafka-3: CORE_KAFKA = 3.9.2
oldest-kafka: CORE_KAFKA = 2.4.1
kafka-3 oldest-kafka: binaries
	tests/setup servers
	KAFKA_VERSION=$(CORE_KAFKA) tests/with-cluster cargo test --locked --workspace --test e2e -- $(CORE_TESTS) --test-threads $(E2E_THREADS)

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
	tests/with-cluster --tuned target/release/measure $(ARGS)

## Fuzz the commit metadata codec for a minute, or as ARGS tells libFuzzer.
fuzz:
	cargo fuzz --version || cargo install --locked cargo-fuzz
	cargo fuzz run --fuzz-dir host/core/fuzz --sanitizer none checkpoint -- -max_total_time=60 -malloc_limit_mb=64 $(ARGS)

# These are the binaries that the tests built, so that CI needs no second build.
short-chaos: e2e
	target/debug/chaos --seconds 30 --seed 1

tiny-bench: e2e
	tests/with-cluster target/debug/bench --size tiny --out target/tiny-bench

# `cargo test` alone does not build a binary that another package's tests run.
binaries: guests
	cargo build --locked --workspace --bins --tests

release: guests
	tests/setup servers
	cargo build --locked --release --workspace --bins

guests:
	tests/setup build
	cargo build --locked --release --target wasm32-wasip2 $(GUESTS)
