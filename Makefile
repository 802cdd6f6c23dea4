GUESTS = -p orders -p probe -p bare
# End-to-end tests mostly wait for timers, so more of them run at once than there are cores.
E2E_THREADS ?= 5

.NOTPARALLEL:
.PHONY: demo test lint unit e2e guests

## Run the example's sample orders on the embedded broker. Needs no Java and no Kafka.
demo:
	tests/setup build
	cargo build --locked --release --target wasm32-wasip2 -p orders
	cargo run --locked --bin penstock -- dev --config examples/orders/penstock.toml --records examples/orders/records.jsonl

## Everything that CI runs.
test: lint unit e2e

lint:
	tests/setup build
	tests/setup lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --target wasm32-wasip2 -p penstock-sdk $(GUESTS) -- -D warnings
	target/venv/bin/ruff check
	target/venv/bin/ruff format --check
	target/venv/bin/mypy --strict
	shellcheck .ci/run tests/setup tests/with-cluster

## The tests that need no server.
unit: guests
	cargo test --locked --workspace -- --skip on_kafka::

## The real binary on real servers. ONLY=word picks tests by name.
e2e: guests
	tests/setup servers
	cargo build --locked --workspace --bins --tests
	tests/with-cluster cargo test --locked --workspace --test e2e -- $(or $(ONLY),on_kafka::) --test-threads $(E2E_THREADS)

guests:
	tests/setup build
	cargo build --locked --release --target wasm32-wasip2 $(GUESTS)
