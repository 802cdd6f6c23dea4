//! Metrics whose names and labels are only known as a processor runs, within limits.

use std::collections::BTreeMap;

use crate::HeaderRef;
use crate::text::printable;

/// For a histogram that has none of its own, in seconds.
const USUAL_BOUNDS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const MAX_BOUNDS: usize = 32;
const MAX_LABELS: usize = 10;
const MAX_NAME_BYTES: usize = 100;
const MAX_VALUE_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum MetricKind {
    Counter,
    Gauge,
    Histogram,
}

/// What is added to a counter, put in a gauge or counted in a histogram.
pub struct Measurement<'a> {
    pub kind: MetricKind,
    pub name: &'a str,
    pub value: f64,
    pub bounds: Vec<f64>,
    pub labels: Vec<HeaderRef<'a>>,
}

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pub families: BTreeMap<String, Family>,
    /// Measurements that were refused.
    pub dropped: u64,
    series: usize,
}

#[derive(Clone, Debug)]
pub struct Family {
    pub kind: MetricKind,
    pub bounds: Vec<f64>,
    /// By their labels, which are sorted.
    pub series: BTreeMap<Vec<(String, String)>, Series>,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    /// Of a histogram, the sum.
    pub value: f64,
    /// Of a histogram, one for each bound and one for what is beyond them all.
    pub counts: Vec<u64>,
}

impl MetricKind {
    /// In the order of their numbers in a turn.
    pub const ALL: [Self; 3] = [Self::Counter, Self::Gauge, Self::Histogram];
}

impl Metrics {
    /// The error says why it was dropped.
    pub fn record(
        &mut self,
        measurement: &Measurement<'_>,
        max_series: usize,
    ) -> Result<(), &'static str> {
        self.try_to_record(measurement, max_series).inspect_err(|_| self.dropped += 1)
    }

    fn try_to_record(
        &mut self,
        measurement: &Measurement<'_>,
        max_series: usize,
    ) -> Result<(), &'static str> {
        let (&Measurement { kind, value, .. }, labels) = (measurement, measurement.labels()?);
        let (name, bounds) = (measurement.name()?, measurement.bounds()?);
        if !value.is_finite() || (kind == MetricKind::Counter && value < 0.0) {
            return Err("its value is no number, or takes from a counter");
        }
        // A new version of the handler may have made something else of the name.
        if self.families.get(name).is_some_and(|old| old.kind != kind || old.bounds != bounds) {
            self.series -= self.families.remove(name).map_or(0, |old| old.series.len());
        }
        let family = self.families.get(name);
        if family.is_none_or(|family| !family.series.contains_key(&labels)) {
            if self.series >= max_series {
                return Err(
                    "the processor has `max_series` already; use labels with few values, or raise it",
                );
            }
            self.series += 1;
            self.families.entry(name.to_owned()).or_insert_with(|| Family {
                kind,
                bounds: bounds.to_vec(),
                series: BTreeMap::new(),
            });
        }
        let series = self
            .families
            .get_mut(name)
            .expect("it has been added")
            .series
            .entry(labels)
            .or_default();
        series.value = if kind == MetricKind::Gauge { value } else { series.value + value };
        if kind == MetricKind::Histogram {
            series.counts.resize(bounds.len() + 1, 0);
            series.counts[bounds.partition_point(|&bound| bound < value)] += 1;
        }
        Ok(())
    }
}

impl Measurement<'_> {
    /// A counter gets `_total` when it is served, whether or not it was given one.
    fn name(&self) -> Result<&str, &'static str> {
        let bare = self.name.strip_suffix("_total").filter(|_| self.kind == MetricKind::Counter);
        Some(bare.unwrap_or(self.name))
            .filter(|name| is_name(name.as_bytes()))
            .ok_or("its name is not 1 to 100 letters, digits and underscores")
    }

    fn bounds(&self) -> Result<&[f64], &'static str> {
        let are_sound = |bounds: &[f64]| {
            bounds.iter().all(|bound| bound.abs() < f64::MAX) && bounds.is_sorted_by(|a, b| a < b)
        };
        match (self.kind, &self.bounds[..]) {
            (MetricKind::Histogram, []) => Ok(&USUAL_BOUNDS),
            (MetricKind::Histogram, own) if own.len() <= MAX_BOUNDS && are_sound(own) => Ok(own),
            (MetricKind::Histogram, _) => Err("its buckets are not up to 32 numbers that rise"),
            _ => Ok(&[]),
        }
    }

    /// Prometheus takes an empty label for none, so two series must not differ in that alone.
    fn labels(&self) -> Result<Vec<(String, String)>, &'static str> {
        let is_free =
            |name: &[u8]| is_name(name) && !matches!(name, b"processor" | b"le" | [b'_', b'_', ..]);
        if self.labels.len() > MAX_LABELS || !self.labels.iter().all(|(name, _)| is_free(name)) {
            return Err(
                "it has over 10 labels, or one whose name is reserved or not letters, digits and underscores",
            );
        }
        let given = self
            .labels
            .iter()
            .filter_map(|(name, value)| Some((*name, value.filter(|value| !value.is_empty())?)));
        let mut labels = Vec::from_iter(given.map(|(name, value)| {
            (String::from_utf8_lossy(name).into_owned(), printable(value, MAX_VALUE_BYTES))
        }));
        labels.sort();
        labels.dedup_by(|later, earlier| later.0 == earlier.0);
        Ok(labels)
    }
}

fn is_name(name: &[u8]) -> bool {
    let is_plain = name.iter().all(|&c| c.is_ascii_alphanumeric() || c == b'_');
    is_plain && name.len() <= MAX_NAME_BYTES && name.first().is_some_and(|c| !c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count<'a>(name: &'a str, labels: &[(&'a str, &'a str)]) -> Measurement<'a> {
        let labels = labels.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
        Measurement {
            kind: MetricKind::Counter,
            name,
            value: 1.0,
            bounds: Vec::new(),
            labels: labels.collect(),
        }
    }

    #[test]
    fn past_the_cap_old_series_go_on_and_new_ones_are_dropped() {
        let mut metrics = Metrics::default();
        for id in ["1", "2", "3", "1"] {
            assert_eq!(metrics.record(&count("seen", &[("id", id)]), 2).is_ok(), id != "3");
        }
        assert!(metrics.record(&count("other", &[]), 2).is_err());
        let values = metrics.families["seen"].series.values().map(|series| series.value);
        assert_eq!(
            (Vec::from_iter(values), metrics.families.len(), metrics.dropped),
            (vec![2.0, 1.0], 1, 2)
        );
    }

    #[test]
    fn what_prometheus_takes_for_one_series_is_one() {
        let mut metrics = Metrics::default();
        metrics.record(&count("seen", &[("a", "1"), ("b", "2")]), 1).unwrap();
        metrics.record(&count("seen_total", &[("b", "2"), ("c", ""), ("a", "1")]), 1).unwrap();
        for bad in [
            count("a-b", &[]),
            count("seen", &[("le", "1")]),
            Measurement { value: -1.0, ..count("x", &[]) },
        ] {
            assert!(metrics.record(&bad, 10).is_err());
        }
        // A name that changes its kind starts anew, and gives its room back.
        metrics.record(&Measurement { kind: MetricKind::Gauge, ..count("seen", &[]) }, 1).unwrap();
    }
}
