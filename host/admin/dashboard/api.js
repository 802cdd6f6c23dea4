// The admin API, as far as the dashboard uses it.

/**
 * @typedef {{bounds_seconds: number[], counts: number[]}} Latencies
 * @typedef {{offset: number, key: string | null, value: string | null, age_ms: number,
 *   failed_attempts: number, state: string, error: string | null, behind: number,
 *   timer: string | null}} HeldRecord
 * @typedef {{topic: string, partition: number, records: HeldRecord[], unlisted: number}} Held
 * @typedef {{topic: string, partition: number, draining: boolean, committed: number | null,
 *   lag: number | null, blocked: number, oldest: HeldRecord | null,
 *   restoring: {read: number, total: number} | null}} Partition
 * @typedef {{digest: string, percent: number, state: string, calls: number, failures: number,
 *   current_calls: number, current_failures: number}} Canary
 * @typedef {{pool_size: number, idle: number, in_use: number, waiting: number, queries: number,
 *   writes: number, errors: number, seconds: number, trouble: string | null}} Database
 * @typedef {{name: string, group: string, protocol: string, state: string, paused: boolean,
 *   error: string | null, handler: string, can_dead_letter: boolean, lag: number | null,
 *   versions: {digest: string, source: string, deployed_at: string}[],
 *   canary: Canary | null, last_canary: Canary | null, blocked: number, calls_in_flight: number,
 *   concurrency: number, breaker: string | null, database: Database | null,
 *   warnings: string[], call_latency: Latencies, end_to_end_latency: Latencies,
 *   totals: {finished: number, retries: number, rejects: number},
 *   stopped_partitions: {topic: string, partition: number, reason: string}[],
 *   exactly_once: boolean, partitions: Partition[]}} Processor
 * @typedef {{host: string, version: string, api_deploys: boolean, reload_error: string | null,
 *   needs_restart: string[], processors: Processor[]}} Status
 */

const PATIENCE_MS = 5000;

export class Unauthorized extends Error {}

/**
 * @param {string} route
 * @param {object} [body] makes it a POST
 */
export async function call(route, body) {
  const token = sessionStorage.getItem("token");
  if (!token || !/^[!-~]+$/.test(token)) throw new Unauthorized();
  const response = await fetch(`api/v1/${route}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}` },
    body: body && JSON.stringify(body),
    signal: body ? null : AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status === 401) throw new Unauthorized();
  const answer = await response.json();
  if (!response.ok) throw new Error(`${answer.error}. Fix: ${answer.fix}.`);
  return answer;
}
