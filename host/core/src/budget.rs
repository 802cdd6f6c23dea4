/// Bytes shared between partitions: half is split evenly, and half is lent to whoever asks.
///
/// A stuck partition can hold the whole common half and still takes nobody's share.
#[derive(Clone, Debug)]
pub(crate) struct Budget {
    half: usize,
    share: usize,
    borrowed: usize,
    total: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { half: bytes / 2, share: bytes / 2, borrowed: 0, total: 0 }
    }

    /// Splits the budget anew, given what each partition holds.
    pub fn divide(&mut self, held: impl ExactSizeIterator<Item = usize>) {
        self.share = (self.half / held.len().max(1)).max(1);
        (self.borrowed, self.total) = held.fold((0, 0), |(borrowed, total), bytes| {
            (borrowed + bytes.saturating_sub(self.share), total + bytes)
        });
    }

    pub fn fits(&self, held: usize, more: usize) -> bool {
        held + more <= self.share || self.borrowed + more <= self.half
    }

    /// Whether a partition may go past the budget for one item. Doing so closes this door for all.
    pub fn allows_oversize(&self, held: usize) -> bool {
        held < self.share && self.borrowed <= self.half
    }

    /// Whether a partition that would still hold `held` should give memory back.
    pub fn overdrawn(&self, held: usize) -> bool {
        self.borrowed > self.half && held >= self.share
    }

    pub fn charge(&mut self, held: &mut usize, bytes: usize) {
        self.set(held, *held + bytes);
    }

    pub fn refund(&mut self, held: &mut usize, bytes: usize) {
        self.set(held, *held - bytes);
    }

    pub fn total(&self) -> usize {
        self.total
    }

    fn set(&mut self, held: &mut usize, now: usize) {
        self.borrowed += now.saturating_sub(self.share);
        self.borrowed -= held.saturating_sub(self.share);
        self.total = self.total + now - *held;
        *held = now;
    }
}
