//! Changing what is wanted. A host writes the next revision, and reads the topic to see whether it won.

use std::time::Duration;

use penstock_api::Refusal;

use super::{CONTROL, Link, View};
use crate::seal::pack;
use crate::{Entry, Wanted};

const READ_BACK_PATIENCE: Duration = Duration::from_secs(20);
/// How many other changes may get in first.
const TRIES: usize = 10;
const TOMBSTONES_AT_ONCE: usize = 500;

impl Link {
    pub fn current(&self, processor: &str) -> Result<Entry, Refusal> {
        self.require_current()?;
        self.view().control.confirmed(processor).cloned().ok_or_else(|| {
            let problem = format!("the fleet has no version of {processor} yet");
            Refusal::unavailable(problem, "see `penstock status`, and try again")
        })
    }

    /// If another change gets in first, `change` is given the result of that one. Returns the entry
    /// that has the change.
    pub fn change(
        &self,
        processor: &str,
        mut change: impl FnMut(&mut Wanted) -> Result<(), Refusal>,
    ) -> Result<Entry, Refusal> {
        for _ in 0..TRIES {
            let current = self.current(processor)?;
            let mut next = self.view().control.next_entry(&current);
            change(&mut next.wanted)?;
            if next.wanted == current.wanted {
                return Ok(current);
            } else if self.publish(&next)? {
                return Ok(next);
            }
        }
        Err(Refusal::conflict("other changes kept getting in first", "try again"))
    }

    /// Returns whether it won.
    pub fn publish(&self, entry: &Entry) -> Result<bool, Refusal> {
        self.write(CONTROL, &[(entry.name(), Some(&pack(entry)))])?;
        let outcome = |view: &View| view.control.outcome(&entry.id);
        self.wait_for(READ_BACK_PATIENCE, outcome).ok_or_else(|| {
            let problem = "the change is written, but this host has not read it back";
            Refusal::unavailable(problem, "see `penstock status` for whether it took effect")
        })
    }

    pub fn delete(&self, names: &[String]) -> Result<(), Refusal> {
        names.chunks(TOMBSTONES_AT_ONCE).try_for_each(|names| {
            self.write(CONTROL, &Vec::from_iter(names.iter().map(|name| (name.clone(), None))))
        })
    }
}
