//! Metrics whose series are only known as processors run: their handlers' own, and their requests'.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use penstock_core::metrics::{Family, MetricKind, Metrics};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

#[derive(Debug)]
pub struct NamedMetrics {
    /// With each processor's name.
    pub all: Vec<(String, Metrics)>,
    pub help: &'static str,
}

impl Collector for NamedMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut by_name = BTreeMap::<_, Vec<(&str, &Family)>>::new();
        for (processor, metrics) in &self.all {
            for (name, family) in &metrics.families {
                by_name.entry((name, family.kind as u8)).or_default().push((processor, family));
            }
        }
        let mut taken = HashSet::new();
        for ((name, _), families) in by_name {
            let (kind, endings) = match families[0].1.kind {
                MetricKind::Counter => (MetricType::Counter, &["", "_total"][..]),
                MetricKind::Gauge => (MetricType::Gauge, &[""][..]),
                MetricKind::Histogram => {
                    (MetricType::Histogram, &["", "_sum", "_count", "_bucket"][..])
                }
            };
            // One name with two meanings would have Prometheus refuse the whole page.
            let names = endings.iter().map(|ending| format!("{name}{ending}"));
            if names.clone().any(|name| taken.contains(&name)) {
                tracing::warn!(
                    processor = families[0].0,
                    "the metric {name} is not served, since one of another type has its name"
                );
                continue;
            }
            taken.extend(names);
            let mut encoder = encoder.encode_descriptor(name, self.help, None, kind)?;
            for (processor, Family { kind, bounds, series }) in families {
                for (own, series) in series {
                    let mut labels = vec![("processor", processor)];
                    labels.extend(own.iter().map(|(name, value)| (&**name, &**value)));
                    let mut sample = encoder.encode_family(&labels)?;
                    match kind {
                        MetricKind::Counter => sample
                            .encode_counter::<Vec<(&str, &str)>, _, f64>(&series.value, None)?,
                        MetricKind::Gauge => sample.encode_gauge(&series.value)?,
                        MetricKind::Histogram => {
                            let counts = series.counts.iter().copied();
                            let buckets = Vec::from_iter(
                                bounds.iter().copied().chain([f64::INFINITY]).zip(counts.clone()),
                            );
                            sample.encode_histogram::<Vec<(&str, &str)>>(
                                series.value,
                                counts.sum(),
                                &buckets,
                                None,
                            )?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
