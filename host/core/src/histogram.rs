use std::time::Duration;

/// Durations, counted in fixed buckets.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// One for each bound, and one for what is beyond them all.
    pub counts: [u64; Self::BOUNDS_MICROS.len() + 1],
    /// A float, since the ages of a long backlog add up to more than 64 bits hold.
    pub sum_seconds: f64,
}

impl Histogram {
    pub const BOUNDS_MICROS: [u64; 20] = [
        10,
        100,
        500,
        1_000,
        2_500,
        5_000,
        10_000,
        25_000,
        50_000,
        100_000,
        250_000,
        500_000,
        1_000_000,
        2_500_000,
        5_000_000,
        10_000_000,
        30_000_000,
        60_000_000,
        300_000_000,
        3_600_000_000,
    ];

    pub fn observe(&mut self, span: Duration) {
        let micros = span.as_micros() as u64;
        self.counts[Self::BOUNDS_MICROS.partition_point(|&bound| bound < micros)] += 1;
        self.sum_seconds += span.as_secs_f64();
    }

    pub fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.sum_seconds += other.sum_seconds;
    }
}
