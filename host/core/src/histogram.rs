use std::time::Duration;

/// Durations, counted in fixed buckets.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// One for each bound, and one for what is beyond them all.
    pub counts: [u64; Self::BOUNDS_MICROS.len() + 1],
    /// A float, since the ages of a long backlog add up to more than 64 bits hold.
    pub sum_seconds: f64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: [0; _], sum_seconds: 0.0 }
    }
}

impl Histogram {
    /// From 10 µs to an hour. Each is at most a fifth above the last, and so is any quantile's error.
    pub const BOUNDS_MICROS: [u64; 121] = {
        const DECADE: [u64; 14] = [10, 12, 14, 16, 18, 21, 25, 30, 36, 42, 50, 60, 72, 85];
        let (mut bounds, mut index) = ([0; 121], 0);
        while index < bounds.len() {
            bounds[index] = DECADE[index % DECADE.len()] * 10u64.pow((index / DECADE.len()) as u32);
            index += 1;
        }
        bounds
    };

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

#[cfg(test)]
mod tests {
    use super::Histogram;

    #[test]
    fn no_bucket_is_wider_than_a_fifth() {
        let bounds = Histogram::BOUNDS_MICROS;
        assert!(bounds.windows(2).all(|pair| pair[0] < pair[1] && 5 * pair[1] <= 6 * pair[0]));
        assert_eq!((bounds[0], bounds[bounds.len() - 1]), (10, 3_600_000_000));
    }
}
