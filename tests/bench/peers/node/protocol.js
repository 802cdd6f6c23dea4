// What the driver and this peer say to each other.

/**
 * @typedef {object} Start
 * @property {string} brokers
 * @property {string} topic
 * @property {string} group
 * @property {string} work
 * @property {number} concurrency
 * @property {string} url
 * @property {number} records
 */

/** @param {string} event */
export function emit(event, fields = {}) {
  console.log(JSON.stringify({ event, ...fields }));
}

/** What the driver checks and times a run by. */
export class Tally {
  handled = 0;
  offsetSum = 0;
  #records;

  /** @param {number} records */
  constructor(records) {
    this.#records = records;
  }

  /** @param {bigint} offset */
  succeeded(offset) {
    this.offsetSum += Number(offset);
    if (++this.handled === this.#records) emit("done");
  }
}
