//! How many tasks one instance may hold. All of them repeat if one breaks it, and all wait while one
//! computes, so a handler that does either gets fewer.

const MIN_FOR_COMPUTING: usize = 64;

#[derive(Clone, Debug)]
pub struct Sharing {
    limit: usize,
    /// Tasks that have ended well since the limit last changed.
    streak: usize,
}

impl Default for Sharing {
    fn default() -> Self {
        Self { limit: Self::MAX_TASKS, streak: 0 }
    }
}

impl Sharing {
    pub const MAX_TASKS: usize = 1024;

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn instance_broke(&mut self) {
        (self.limit, self.streak) = (self.limit.div_ceil(2), 0);
    }

    /// A garbage collector's pauses count too, so this alone never leads to many instances.
    pub fn task_computed_long(&mut self) {
        if self.limit > MIN_FOR_COMPUTING {
            (self.limit, self.streak) = ((self.limit / 2).max(MIN_FOR_COMPUTING), 0);
        }
    }

    /// The limit doubles in about 25 times as many tasks. So however often a handler traps, less
    /// than a tenth of its healthy calls repeat.
    pub fn count_ended(&mut self, tasks: usize) {
        self.streak = self.streak.saturating_add(tasks);
        if self.streak >= 3 * self.limit.max(12) {
            self.limit = (self.limit + self.limit.div_ceil(8)).min(Self::MAX_TASKS);
            self.streak = 0;
        }
    }
}
