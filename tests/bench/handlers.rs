//! What a handler's language and its HTTP calls cost. The host is the only contender here.

use std::ops::Range;
use std::time::Instant;

use penstock_core::{Header, Output};
use penstock_tests::project::Project;
use penstock_tests::web::{Reply, Server};
use penstock_tests::{Host, guest, record, sleep_ms, wait_until};

use crate::contender::{Contender, Job, Kind};
use crate::topics::{KEYS, Keys, PARTITIONS};
use crate::{Bench, Size};

const ENDPOINT_MS: u64 = 50;
const INSTANCES: u64 = 100;

impl Bench {
    pub fn http(&self) {
        if !self.wants("http") || !self.kinds.contains(&Kind::Penstock) {
            return;
        }
        let server = Server::start(|_| {
            sleep_ms(ENDPOINT_MS);
            Reply::ok("ok")
        });
        let mut host = Contender::launch(Kind::Penstock, &self.scenario);
        host.configure(|setup| setup.set("allow_http", &*server.url).set("env.URL", &*server.url));
        let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, self.records / 10);
        for _ in 0..self.runs {
            let before = server.connections();
            let mut figures = self.drain(&mut host, &topic, "http", 0.25).figures();
            figures.push(("connections", (server.connections() - before) as f64));
            self.results.add("http, 1,000 calls of 50 ms", &host, &figures);
        }
    }

    /// Each language's conformance guest, which by default parses the record's JSON and acks.
    pub fn languages(&self) {
        let all = if self.size == Size::Full { &["rust", "python", "js"][..] } else { &["rust"] };
        for language in
            all.iter().filter(|_| self.wants("language") && self.kinds.contains(&Kind::Penstock))
        {
            let project = Project::copy_of(&format!("tests/guests/conformance/{language}"));
            let handler = match *language {
                "rust" => guest("conformance"),
                _ => {
                    project.succeed("build");
                    project.handler()
                }
            };
            let mut host = Contender::launch(Kind::Penstock, &self.scenario);
            host.configure(|setup| setup.set("handler", handler.to_str()));
            host.first_call_line = "assigned";
            let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, self.records);
            let share = self.warm(&mut host, &topic, "parse", self.records);
            for _ in 0..self.runs {
                let mut figures = self.drain(&mut host, &topic, "parse", share).figures();
                figures.extend(self.instance_costs(&mut host));
                self.results.add(&format!("language, {language}"), &host, &figures);
            }
        }
    }

    /// Holds instances by having each call wait for a server that never answers.
    fn instance_costs(&self, contender: &mut Contender) -> [(&'static str, f64); 3] {
        let (server, topic) = (Server::start(|_| Reply::Stall("")), self.empty_topic(1));
        contender.configure(|setup| {
            setup
                .set("allow_http", &*server.url)
                .set("drain_timeout", "1ms")
                .top("host.guest_memory", "8GiB")
        });
        let hold = |host: &Host, keys: Range<u64>| {
            let header =
                |name: &str, value: &str| Header { name: name.into(), value: Some(value.into()) };
            let headers = vec![header("do", "http"), header("url", &server.url)];
            let total = keys.end as usize;
            self.scenario.kafka.produce(
                &topic,
                keys.map(|key| Output { headers: headers.clone(), ..record(key, "") }),
            );
            wait_until("every request", || server.connections() >= total);
            [host.usage("VmRSS:") as f64, host.number("guest_bytes") as f64 / 1024.0]
        };
        let start = Instant::now();
        contender.start(&Job::new(&topic, "parse"));
        let started = contender.await_first_call() - start;
        let [one, all] = [0..1, 1..1 + INSTANCES].map(|keys| hold(contender.host(), keys));
        contender.stop();
        let each = |index: usize| (all[index] - one[index]) / INSTANCES as f64;
        [
            ("cached start ms", started.as_secs_f64() * 1000.0),
            ("RSS KiB/instance", each(0)),
            ("guest_memory KiB/instance", each(1)),
        ]
    }
}
