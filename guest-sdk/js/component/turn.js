// The loop of docs/turns.md.

import { settled } from "./callbacks.js";
import { ALARM, ANSWER, CANCEL, START, closeEvents, openEvents } from "./events.js";
import { END, next } from "./host.js";
import { answer } from "./requests.js";
import { beginEvent, cancel, endEvent, penstockRunning, steps } from "./tasks.js";
import { alarmRang, fireNextDue, holdAlarm, releaseAlarm } from "./timers.js";
import { building, leaveTopLevel } from "./top-level.js";

/**
 * builder/awaits.js knows it by its name, and leaves it as it is.
 * @param {(task: number, event: number) => void} start
 * @param {Uint8Array} events
 * @param {number} at The position of the first event.
 */
export async function penstockTurn(start, events, at) {
  const words = openEvents(events);
  if (building) leaveTopLevel();
  holdAlarm();
  for (; at !== END; at = next(endEvent())) {
    const kind = words[at >> 2];
    const task = words[(at >> 2) + 1];
    beginEvent(task);
    if (kind === START) {
      const seen = steps;
      start(task, at);
      // With no microtask queued, the engine skips this.
      await 0;
      if (steps === seen && penstockRunning.id === 0) continue;
    } else if (kind === ANSWER) {
      answer(words[(at >> 2) + 2], words[(at >> 2) + 3], at);
    } else if (kind === CANCEL) {
      cancel(task);
    } else if (kind === ALARM) {
      alarmRang();
    }

    // As in Node, one timer's microtasks run before the next timer.
    while (kind !== ALARM || fireNextDue()) {
      if (kind !== START) {
        // A task that wakes mostly takes two microtasks. With any queued, this is the cheaper wait.
        await settled;
        await settled;
      }
      // Nothing tells when the microtasks are done, so this waits until some rounds of them have
      // run no code. Any that it misses run later, and name their task.
      let seen;
      do {
        seen = steps;
        await 0;
        await 0;
        await 0;
      } while (seen !== steps);
      if (kind !== ALARM) break;
    }
  }
  closeEvents();
  releaseAlarm();
}
