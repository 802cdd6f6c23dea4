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

    /// Whether a partition that holds `held` bytes has room for `more`, in its share or on loan.
    pub fn fits(&self, held: usize, more: usize) -> bool {
        held + more <= self.share || self.borrowed + more <= self.half
    }

    /// So that a large record cannot block for ever, a partition below its share may take one that
    /// does not fit. That needs room in the budget as a whole, or a common half that is not yet
    /// overdrawn.
    pub fn may_admit_record(&self, held: usize, more: usize) -> bool {
        let spare = self.total + more <= 2 * self.half || self.borrowed <= self.half;
        self.fits(held, more) || (held < self.share && spare)
    }

    /// Whether an evicted record may come back. What fills the budget may all be waiting for it, so
    /// it may until one and a half times the budget is in use.
    pub fn may_refetch(&self) -> bool {
        self.total <= 3 * self.half
    }

    /// Whether outputs that nobody expected may stay. Dropping them costs a repeat, so they may
    /// take the total to twice the budget. While the total is within it, they may be of any size.
    pub fn may_keep_outputs(&self, held: usize, more: usize) -> bool {
        self.fits(held, more) || self.total + more <= 4 * self.half || self.total <= 2 * self.half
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

    pub fn check(&self, held: impl ExactSizeIterator<Item = usize>) {
        let mut fresh = self.clone();
        fresh.divide(held);
        assert_eq!((self.total, self.borrowed), (fresh.total, fresh.borrowed), "a budget adds up");
    }

    fn set(&mut self, held: &mut usize, now: usize) {
        self.borrowed += now.saturating_sub(self.share);
        self.borrowed -= held.saturating_sub(self.share);
        self.total = self.total + now - *held;
        *held = now;
    }
}
