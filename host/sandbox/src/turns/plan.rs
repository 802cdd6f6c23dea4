//! What goes into a turn.

use std::collections::VecDeque;

use penstock_clock::now;
use penstock_core::turn::Events;
use penstock_core::{CallFault, RunRecord, TaskId, Time};

use super::{Turns, note_reporter};
use crate::executor::JobBox;

/// A turn takes no further answer, and no further record, once those have this many bytes.
const TURN_BYTES: usize = 128 << 10;
const MAX_ANSWERS: usize = 64;
/// The position of a call that the guest is not to see.
pub const REFUSED: u32 = u32::MAX;

#[derive(Default)]
pub struct Plan {
    /// What comes before the starts, each with its position.
    pub news: VecDeque<(News, u32)>,
    pub began: Time,
    /// When the turn started its first task.
    pub first_start: Option<Time>,
    /// When its reports were last flushed.
    pub flushed: Time,
    /// The task whose `cancel` the guest is handling.
    pub cancelling: Option<TaskId>,
    /// Whether the guest has called `next`.
    pub has_asked: bool,
    /// The task that was started for a guest that is slow to ask, with its position.
    pub started_ahead: Option<(TaskId, u32)>,
    pub is_over: bool,
    /// The size of its first call, which is blamed if the turn does not even fit.
    pub first_bytes: usize,
    /// For the next turn.
    pub to_cancel: Vec<TaskId>,
}

#[derive(Clone, Copy)]
pub enum News {
    Answer(u32),
    Cancel(TaskId),
    Alarm,
}

impl Turns {
    /// Returns whether there is anything to tell the guest.
    pub fn plan(&mut self, jobs: Vec<JobBox>, events: &mut Events) -> bool {
        let (now, plan, terms) = (now(), &mut self.plan, &self.terms);
        let most = TURN_BYTES.min(terms.limits.memory_limit.0 as usize / 32);
        events.clear(2 * TURN_BYTES);
        (plan.began, plan.flushed, plan.first_start, plan.is_over) = (now, now, None, false);
        (plan.first_bytes, plan.has_asked) = (0, false);
        self.tasks.begin_turn(now);
        self.meter.switch();
        self.requests.answer_while(|task, number, answer| {
            plan.news.push_back((News::Answer(number), events.answer((task, number), answer)));
            events.bytes().len() < most && plan.news.len() < MAX_ANSWERS
        });
        // A task's requests are answered before it is cancelled.
        for task in plan.to_cancel.extract_if(.., |task| !self.requests.any_unsaid_of(*task)) {
            plan.news.push_back((News::Cancel(task), events.cancel(task)));
        }
        if self.alarm <= now && terms.takes_turns {
            plan.news.push_back((News::Alarm, events.alarm()));
        }
        let (mut bytes, mut is_first) = (0, true);
        for job in jobs {
            note_reporter(&mut self.reporter, &job.executor);
            let gate = job.gate.clone();
            self.tasks.offer(job, |task, calls: &mut [RunRecord]| {
                terms.prepare(&gate.topic, calls);
                let size: usize = calls.iter().map(|call| call.record.size()).sum();
                bytes += size;
                if std::mem::take(&mut is_first) {
                    plan.first_bytes = size;
                } else if bytes > most {
                    return None;
                }
                Some(match terms.refusal(calls) {
                    Some(fault) => {
                        // It may have taken long to decode, and counts as large so that the turn stays short.
                        bytes += if matches!(fault, CallFault::Failed(_)) { most / 16 } else { 0 };
                        REFUSED
                    }
                    None if terms.takes_turns => {
                        events.start(task, (&gate.topic, gate.partition), calls)
                    }
                    None => 0,
                })
            });
        }
        self.settle();
        let has_events = !self.plan.news.is_empty() || self.tasks.has_offers();
        self.turns_begun += u64::from(has_events);
        has_events
    }
}
