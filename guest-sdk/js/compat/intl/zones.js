import table from "penstock:table/zones";

/**
 * @typedef {object} Zones
 * @property {Record<string, string>} ids Node's name for each zone, by any of its names in lower case.
 * @property {Record<string, string>} changes For each, JSON for a `Changes`.
 * @property {number} lastYear Later years keep the rules of the years just before it.
 */

/**
 * `offsets[i]` holds until `gaps[0] + ... + gaps[i]`, and the last one from then on. All in seconds.
 * @typedef {{ gaps: number[], offsets: number[] }} Changes
 */

/** @type {Map<string, { ends: number[], offsets: number[] }>} */
const unpacked = new Map();

/** @param {unknown} name */
export function zoneId(name) {
  const { ids } = /** @type {Zones} */ (table());
  const key = String(name).toLowerCase();
  if (Object.hasOwn(ids, key)) return ids[key];
  throw new RangeError(`Invalid time zone specified: ${name}`);
}

/**
 * The zone's offset from UTC, in seconds.
 * @param {string} id
 * @param {number} time
 */
export function offsetAt(id, time) {
  if (id === "UTC") return 0;
  const { ends, offsets } = changesOf(id);
  const second = Math.floor(inRecordedYears(time) / 1000);
  let [low, high] = [0, ends.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (second < ends[middle]) high = middle;
    else low = middle + 1;
  }
  return offsets[low];
}

/** @param {string} id */
function changesOf(id) {
  let found = unpacked.get(id);
  if (!found) {
    /** @type {Changes} */
    const { gaps, offsets } = JSON.parse(/** @type {Zones} */ (table()).changes[id]);
    let end = 0;
    unpacked.set(id, (found = { ends: gaps.map((gap) => (end += gap)), offsets }));
  }
  return found;
}

/**
 * Moves a time in the far future to a recorded year in which its date has the same weekday.
 * @param {number} time
 */
function inRecordedYears(time) {
  const { lastYear } = /** @type {Zones} */ (table());
  const date = new Date(time);
  if (date.getUTCFullYear() < lastYear) return time;
  for (let year = lastYear - 1; ; year--) {
    const moved = new Date(new Date(time).setUTCFullYear(year));
    if (moved.getUTCDay() === date.getUTCDay() && moved.getUTCDate() === date.getUTCDate())
      return moved.getTime();
  }
}
