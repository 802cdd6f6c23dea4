//! How closely flow control meets its aim. The host is the only contender here.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use penstock_tests::web::{Reply, Server};
use serde_json::Value;

use crate::contender::{Contender, Job, Kind};
use crate::results::RATE;
use crate::topics::{KEYS, Keys, PARTITIONS};
use crate::{Bench, Size};

const SERVICE: Duration = Duration::from_millis(40);
/// Requests that the sink serves at once, before and after the middle of a run.
const CAPACITIES: [(usize, usize); 2] = [(80, 20), (20, 80)];

impl Bench {
    pub fn rate_limit(&self) {
        if !self.wants("rate") || !self.kinds.contains(&Kind::Penstock) {
            return;
        }
        let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, self.records);
        let mut host = Contender::launch(Kind::Penstock, &self.scenario);
        for _ in 0..self.runs {
            for limit in [50, 5000, 100_000] {
                host.configure(|setup| setup.set("rate_limit", limit));
                host.start(&Job::new(&topic, "empty"));
                host.await_first_call();
                let (rate, _) = self.watch(&host, || std::thread::sleep(self.length));
                host.stop();
                self.results.add(
                    &format!("rate limit of {limit}"),
                    &host,
                    &[("% of the limit", 100.0 * rate / f64::from(limit))],
                );
            }
        }
    }

    /// The sink queues what it cannot serve, and past twice its capacity answers 503.
    pub fn auto_concurrency(&self) {
        if !self.wants("auto") || !self.kinds.contains(&Kind::Penstock) {
            return;
        }
        let capacity = Arc::new(AtomicUsize::new(1));
        let (shared, free_at) = (capacity.clone(), Mutex::new(Instant::now()));
        let sink = Server::start(move |_| {
            let (now, mut free_at) = (Instant::now(), free_at.lock());
            let wait = free_at.saturating_duration_since(now);
            if wait > SERVICE {
                return Reply::With(503, String::new(), String::new());
            }
            *free_at = now + wait + SERVICE / shared.load(SeqCst) as u32;
            drop(free_at);
            std::thread::sleep(wait + SERVICE);
            Reply::ok("")
        });
        let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, self.records / 10);
        let mut host = Contender::launch(Kind::Penstock, &self.scenario);
        host.configure(|setup| setup.set("max_attempts", 0));
        let levels: &[Value] = &["auto".into(), 20.into(), 90.into(), 256.into()];
        for run in 0..self.runs {
            for level in if self.size == Size::Tiny { &levels[..1] } else { levels } {
                let (first, second) = CAPACITIES[run % 2];
                capacity.store(first, SeqCst);
                let (concurrency, url) = (level.clone(), Some(sink.url.clone()));
                host.start(&Job { concurrency, url, ..Job::new(&topic, "http") });
                host.await_first_call();
                let (rate, retries) = self.watch(&host, || {
                    std::thread::sleep(self.length * 3 / 2);
                    capacity.store(second, SeqCst);
                    std::thread::sleep(self.length * 3 / 2);
                });
                host.stop();
                let name = format!("auto, against concurrency = {level}");
                self.results.add(&name, &host, &[(RATE, rate), ("retries/s", retries)]);
            }
        }
    }

    /// Acks and retries a second, meanwhile.
    fn watch(&self, contender: &Contender, meanwhile: impl FnOnce()) -> (f64, f64) {
        let read = || (contender.host().status()["totals"].take(), Instant::now());
        let (before, start) = read();
        meanwhile();
        let (after, end) = read();
        let rate = |name: &str| {
            (after[name].as_f64().expect("a count") - before[name].as_f64().expect("a count"))
                / (end - start).as_secs_f64()
        };
        (rate("acks"), rate("retries"))
    }
}
