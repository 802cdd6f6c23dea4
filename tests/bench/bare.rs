//! The limit: a poll loop that does nothing with its records. It speaks the peers' protocol.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message};
use serde_json::{Value, json};

const SETTINGS: [(&str, &str); 4] = [
    ("auto.offset.reset", "earliest"),
    ("auto.commit.interval.ms", "500"),
    ("partition.assignment.strategy", "cooperative-sticky"),
    // The default sleeps for a second whenever the queue fills.
    ("fetch.queue.backoff.ms", "2"),
];

pub fn serve() {
    let version = format!("librdkafka {}", rdkafka::util::get_rdkafka_version().1);
    println!("{}", json!({"event": "ready", "version": version}));
    let mut commands = std::io::stdin().lines().map_while(Result::ok);
    while let Some(start) = commands.next() {
        let stopped = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| consume(&serde_json::from_str(&start).expect("a command"), &stopped));
            commands.next();
            stopped.store(true, Relaxed);
        });
    }
}

fn consume(job: &Value, stopped: &AtomicBool) {
    let text = |name: &str| job[name].as_str().expect("text");
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", text("brokers")).set("group.id", text("group"));
    config.extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let consumer: BaseConsumer = config.create().expect("a client");
    consumer.subscribe(&[text("topic")]).expect("a subscription");
    let settings = std::collections::BTreeMap::from(SETTINGS);
    println!("{}", json!({"event": "started", "settings": settings}));

    let (timed, records) = (text("work") == "latency", job["records"].as_u64());
    let (mut handled, mut offset_sum, mut latencies) = (0u64, 0, Vec::new());
    while !stopped.load(Relaxed) {
        let Some(message) = consumer.poll(Duration::from_millis(100)) else { continue };
        let message = message.expect("a record");
        if handled == 0 {
            println!("{}", json!({"event": "first"}));
        }
        handled += 1;
        if Some(handled) == records {
            println!("{}", json!({"event": "done"}));
        }
        offset_sum += message.offset();
        if timed {
            let now = script::now_us();
            let payment: Value =
                serde_json::from_slice(message.payload().expect("a value")).expect("JSON");
            latencies.push(now.saturating_sub(payment["sent_us"].as_u64().expect("a time")));
        }
    }
    drop(consumer);
    println!(
        "{}",
        json!({"event": "stopped", "handled": handled, "offset_sum": offset_sum, "latencies_us": latencies})
    );
}
