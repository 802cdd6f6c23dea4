import { explain } from "./api.js";
import { el } from "./dom.js";
import { redraw } from "./signals.js";

/**
 * The latest answer to a request, or why there is none.
 * @template T
 */
export class Fetched {
  /** @type {T | undefined} */
  value;
  error = "";
  loading = false;
  #answeredAt = -Infinity;
  /** A slow answer must not replace that of a later request. */
  #latest = 0;

  /** @param {() => Promise<T>} request */
  async load(request) {
    const turn = ++this.#latest;
    this.loading = true;
    const [value, error] = await request().then(
      (answer) => /** @type {const} */ ([answer, ""]),
      (failure) => /** @type {const} */ ([undefined, explain(failure)]),
    );
    if (turn !== this.#latest) return;
    [this.value, this.error, this.loading] = [value, error, false];
    this.#answeredAt = performance.now();
    redraw();
  }

  /**
   * Loads it, unless a request is under way or the last answer is younger than this.
   * @param {number} intervalMs
   * @param {() => Promise<T>} request
   */
  keepFresh(intervalMs, request) {
    if (!this.loading && performance.now() - this.#answeredAt >= intervalMs) this.load(request);
  }

  /** Drops the answer, and any that is on its way. */
  forget() {
    this.#latest++;
    [this.value, this.error, this.loading] = [undefined, "", false];
  }

  /** What to show while there is no value. */
  placeholder() {
    if (this.value !== undefined) return false;
    return this.error ? el("p.notice.bad", this.error) : el("p.empty", "Loading…");
  }
}
