//! Compares two contenders run by run, so that what slows the machine for a while slows both.

use std::fmt;

/// Student's t for a 95% interval, by degrees of freedom from 1. Beyond these it hardly falls.
const STUDENT: [f64; 15] =
    [12.7, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13];

pub struct Ratio {
    /// The geometric mean over the pairs of runs.
    pub mean: f64,
    /// Half the width of its 95% interval, as a share of it. Infinite for a single pair.
    pub doubt: f64,
    pub pairs: usize,
}

impl Ratio {
    pub fn of(ours: &[f64], theirs: &[f64]) -> Self {
        let logs = Vec::from_iter(ours.iter().zip(theirs).map(|(a, b)| (a / b).ln()));
        let (pairs, count) = (logs.len(), logs.len() as f64);
        let mean = logs.iter().sum::<f64>() / count;
        let squares: f64 = logs.iter().map(|log| (log - mean).powi(2)).sum();
        let doubt = STUDENT
            .iter()
            .take(pairs - 1)
            .next_back()
            .map_or(f64::INFINITY, |t| (t * (squares / (count - 1.0) / count).sqrt()).exp_m1());
        Self { mean: mean.exp(), doubt, pairs }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.doubt.is_finite() {
            true => write!(f, "{:.2} ± {:.0}%", self.mean, (self.doubt * 100.0).ceil()),
            false => write!(f, "{:.2}", self.mean),
        }
    }
}
