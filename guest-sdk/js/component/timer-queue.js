// Timers in the order that they are due.
//
// Those of one delay fall due in the order that they were set, so each delay has a list, and only
// the lists are in a heap. A handler has few different delays, however many calls wait.

/**
 * @typedef {object} Entry
 * @property {number} delay
 * @property {number} due
 * @property {List | null} list Null while it is not queued.
 * @property {Entry | null} earlier
 * @property {Entry | null} later
 */

/**
 * @typedef {object} List
 * @property {number} delay
 * @property {number} due Its place in the heap: when its first entry is due, or sooner.
 * @property {Entry | null} first
 * @property {Entry | null} last
 */

/** @type {Map<number, List>} */
const lists = new Map();
/** @type {List[]} */
const heap = [];

/** @param {Entry} entry It is due no sooner than the queued entries of its delay. */
export function enqueue(entry) {
  const list = lists.get(entry.delay) ?? addList(entry);
  const { last } = list;
  if (last) last.later = entry;
  else list.first = entry;
  entry.earlier = last;
  entry.list = list;
  list.last = entry;
}

/** @param {Entry} entry */
export function dequeue(entry) {
  const { list, earlier, later } = entry;
  if (!list) return;
  if (earlier) earlier.later = later;
  else list.first = later;
  if (later) later.earlier = earlier;
  else list.last = earlier;
  entry.list = entry.earlier = entry.later = null;
}

/** @returns {Entry | null} */
export function soonest() {
  while (heap.length > 0) {
    const list = heap[0];
    const { first } = list;
    if (!first) {
      lists.delete(list.delay);
      const last = /** @type {List} */ (heap.pop());
      if (last !== list) sink(last);
    } else if (heap.length === 1 || list.due === first.due) {
      return first;
    } else {
      list.due = first.due;
      sink(list);
    }
  }
  return null;
}

/** @param {Entry} entry */
function addList({ delay, due }) {
  /** @type {List} */
  const list = { delay, due, first: null, last: null };
  lists.set(delay, list);
  let at = heap.length;
  for (let parent; at > 0 && heap[(parent = (at - 1) >> 1)].due > due; at = parent) {
    heap[at] = heap[parent];
  }
  heap[at] = list;
  return list;
}

/**
 * Puts `list` in place of the heap's top.
 * @param {List} list
 */
function sink(list) {
  let at = 0;
  for (let child = 1; child < heap.length; at = child, child = child * 2 + 1) {
    if (child + 1 < heap.length && heap[child + 1].due < heap[child].due) child++;
    if (heap[child].due >= list.due) break;
    heap[at] = heap[child];
  }
  heap[at] = list;
}
