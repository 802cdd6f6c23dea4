// The answers of the admin API, as far as the dashboard reads them. `host/api` defines them.

/**
 * @typedef {{fleet: string | null, served_by: string, can_change: boolean,
 *   hosts: FleetHost[]}} Overview
 * @typedef {{status: HostStatus, age_ms: number, silent: boolean,
 *   differences: {processor: string, what: string}[]}} FleetHost
 * @typedef {{trouble: string | null, ignored_messages: number,
 *   last_ignored: string | null, last_ignored_ms_ago: number | null}} FleetLink
 * @typedef {{host: string, run: string, at_ms: number, version: string, fleet: FleetLink | null,
 *   api_deploys: boolean, reload_error: string | null, needs_restart: string[],
 *   log_lines_dropped: number, processors: ProcessorStatus[]}} HostStatus
 * @typedef {{host: string, silent: boolean, problem: string | null}} Reached
 */

/**
 * @typedef {{name: string, group: string, protocol: string, exactly_once: boolean, state: string,
 *   error: string | null, paused: boolean, pause: Pause | null, fleet_error: string | null,
 *   broadcast: boolean, subscribed_partitions: number | null, handler: string, versions: Version[],
 *   canary: Canary | null, last_canary: Canary | null, can_dead_letter: boolean,
 *   concurrency: number, rate_limit: number | null, partition_rate_limit: number | null,
 *   breaker: string | null, hottest_keys: {key: string, per_second: number}[], lag: number | null,
 *   blocked: number, call_latency: Latencies, end_to_end_latency: Latencies, warnings: string[],
 *   calls_in_flight: number, state_bytes: number | null, database: Database | null,
 *   stopped_partitions: {topic: string, partition: number, reason: string}[], totals: Totals,
 *   partitions: PartitionStatus[]}} ProcessorStatus
 * @typedef {{finished: number, retries: number, rejects: number, dead_letters: number,
 *   skipped: number, rate_waits: number, over_quota: number, breaker_openings: number,
 *   failures: Record<string, number>}} Totals
 * @typedef {{bounds_seconds: number[], counts: number[]}} Latencies
 * @typedef {{by: string, at: string, reason: string | null}} Pause
 * @typedef {{digest: string, source: string, deployed_at: string}} Version
 * @typedef {{digest: string, percent: number, state: string, calls: number, failures: number,
 *   current_calls: number, current_failures: number}} Canary
 * @typedef {{versions: Version[], hosts: Reached[]}} Switched
 * @typedef {{pool_size: number, in_use: number, waiting: number, queries: number, writes: number,
 *   errors: number, seconds: number, trouble: string | null}} Database
 */

/**
 * @typedef {{topic: string, partition: number, draining: boolean, committed: number | null,
 *   lag: number | null, lag_ms: number | null, blocked: number, oldest: HeldRecord | null,
 *   restoring: {read: number, total: number} | null, timer_lag_ms: number | null}} PartitionStatus
 * @typedef {{topic: string, partition: number, start: number, end: number,
 *   committed: number | null, lag: number | null}} PartitionOffsets
 * @typedef {{offset: number, timer: string | null, key: string | null, value: string | null,
 *   age_ms: number, failed_attempts: number, state: string, error: string | null,
 *   behind: number}} HeldRecord
 * @typedef {{host: string, ownership: string | null, topic: string, partition: number,
 *   records: HeldRecord[], unlisted: number}} HeldPartition
 * @typedef {{records: number, unanswered: string[]}} Affected
 */

/**
 * @typedef {{text: string} | {base64: string}} Data
 * @typedef {{partition?: number, from?: number, to?: number, since?: string, until?: string,
 *   key?: string, kind?: string, reason?: string, pattern?: string,
 *   redriven?: boolean}} LetterWindow
 * @typedef {{kind: string, pattern: string, letters: number, redriven: number | null,
 *   last: string | null}} ReasonCount
 * @typedef {{letters: number, reasons: ReasonCount[], other: number}} Counts
 * @typedef {{partition: number, offset: number, at: string | null, source_topic: string,
 *   source_partition: number, source_offset: number, key_preview: string | null,
 *   failed_attempts: number, failure: string, message: string, handler: string,
 *   redriven: boolean | null}} LetterSummary
 * @typedef {LetterSummary & {key: Data | null, value: Data | null,
 *   headers: [string, Data | null][], undecoded: string | null,
 *   source_timestamp_ms: number | null}} Letter
 * @typedef {{verdict: string, failure: string | null, reason: string | null,
 *   outputs: {topic: string, key: Data | null, value: Data | null}[],
 *   statements: {sql: string, params: string}[],
 *   trace: {name: string, seconds: number, attributes: [string, string][],
 *     error: string | null}[]}} Replay
 * @typedef {{partition: number, offset: number, reason: string}} RefusedLetter
 * @typedef {{redriven: number, refused: RefusedLetter[],
 *   next: {partition: number, offset: number} | null, since: string | null,
 *   until: string}} Progress
 */

/**
 * @typedef {{topic: string, partition: number, value: Data | null, written: string,
 *   timers: Record<string, string>}} Cell
 * @typedef {{at: string, by: string, from: string | null, what: string}} Action
 * @typedef {{host: string, at: string, level: string, record: string | null,
 *   message: string}} LogEntry
 */

export {};
