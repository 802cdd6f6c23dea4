//! Peak memory under loads that press on the budgets, beside what the budgets allow.

use std::path::Path;
use std::time::{Duration, Instant};

use penstock_tests::scenario::in_partition;
use penstock_tests::traffic::{large_responses, packed_backlog};
use penstock_tests::*;

const BUFFER_MIB: u64 = 256;
const WATCH: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workload {
    Outputs,
    Packed,
    Http,
}

pub fn report(workload: Workload, baseline: Option<&Path>) {
    println!("memory, {workload:?}, in MiB; the bound is 2 x {BUFFER_MIB} + the instances");
    let server = large_responses();
    // Even the smaller backlog has to fill the budget, or growth would say nothing.
    let fewest = if workload == Workload::Packed { 30_000 } else { 2000 };
    for records in [fewest, 10 * fewest] {
        let s = Scenario::new(Protocol::Classic);
        s.input(16);
        if workload == Workload::Packed {
            packed_backlog(&s, records);
        } else {
            s.produce((0..records).map(|key| in_partition(key as i32 % 16, record(key, ""))));
        }
        let setup = s.host("a").top("host.buffer_memory", format!("{BUFFER_MIB}MiB"));
        let relays = (workload == Workload::Outputs).then(|| Relays::to_kafka(&s.cluster));
        let setup = match workload {
            Workload::Outputs => {
                let (out, relays) = (s.create("out", 4, &[]), relays.as_ref().expect("just made"));
                relays.set(Link::NoProduce);
                (setup.top("kafka.brokers", relays.addresses.as_str()))
                    .set("outputs", [out.as_str(), s.audit.as_str()])
                    .script(&format!("sleep=500{}", format!(";output={out},1000000").repeat(4)))
            }
            Workload::Packed => setup.set("concurrency", 16).script("sleep=500"),
            Workload::Http => (setup.top("host.guest_memory", "256MiB"))
                .set("concurrency", 64)
                .set("max_attempts", 0)
                .set("allow_http", &*server.url)
                .set("env.SINK", &*server.url)
                .script("open=100;sleep=2000"),
        };
        watch(&format!("{records} records"), &setup);
        if let Some(program) = baseline {
            let setup = (setup.program(Some(program.to_owned())))
                .top("host.data_dir", s.dir.path().join("baseline").to_str())
                .set("group", s.name("baseline"));
            watch(&format!("{records} records, baseline"), &setup);
        }
    }
}

fn watch(name: &str, setup: &HostSetup) {
    let host = setup.ready();
    let (start, mut instances, mut descriptors) = (Instant::now(), 0, 0);
    while start.elapsed() < WATCH {
        instances = instances.max(host.number("guest_bytes") >> 20);
        descriptors = descriptors.max(host.descriptors());
        sleep_ms(20);
    }
    let (peak, bound) = (host.usage("VmHWM:") >> 10, 2 * BUFFER_MIB + instances);
    println!(
        "  {name}: peak RSS {peak}, {} the bound of {bound} (instances {instances}); \
         {descriptors} descriptors, {} acks",
        if peak <= bound { "within" } else { "OVER" },
        host.number("totals/acks"),
    );
}
