//! Every contender against the same broker and topics. It asserts that the work was done, and never
//! how fast. `docs/performance.md` gives the method.

mod avro;
mod bare;
mod chart;
mod contender;
mod database;
mod endpoint;
mod flow;
mod handlers;
mod handover;
mod hyper_client;
mod once;
mod ratio;
mod responsiveness;
mod results;
mod throughput;
mod topics;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use penstock_tests::{Protocol, Scenario, root};

use self::contender::{Contender, Kind};
use self::results::Results;
use self::topics::Topics;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "full")]
    size: Size,
    /// Only the workloads whose names start with this, such as `empty` or `latency`; may be repeated
    #[arg(long)]
    only: Vec<String>,
    /// [default: all]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Kind>,
    /// Another `penstock` binary, as one more contender. It runs any guests that lie beside it.
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Interleaved runs of each workload [default: 5 at full size, else 1]
    #[arg(long)]
    runs: Option<usize>,
    /// A backlog gets further runs, up to this many, until each ratio of rates is known within 5%
    /// [default: 40 at full size, else none further]
    #[arg(long)]
    most_runs: Option<usize>,
    /// Where the table, the chart and the JSON go [default: target/bench]
    #[arg(long)]
    out: Option<PathBuf>,
    /// Be the bare poll loop, which needs a process of its own
    #[arg(long, hide = true)]
    bare_loop: bool,
    /// Be the bare HTTP client, likewise
    #[arg(long, hide = true)]
    bare_hyper: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Size {
    Full,
    /// Under five minutes: one short run, on uniform keys, of what has peers
    Quick,
    /// Only shows that the harness works
    Tiny,
}

pub struct Bench {
    size: Size,
    only: Vec<String>,
    kinds: Vec<Kind>,
    runs: usize,
    most_runs: usize,
    /// How long a run should last.
    length: Duration,
    /// Records in the largest topics.
    records: usize,
    /// The URL that the work `http` asks.
    endpoint: String,
    scenario: Scenario,
    topics: Topics,
    results: Results,
}

impl Bench {
    fn wants(&self, workload: &str) -> bool {
        match self.only.is_empty() {
            true if self.size == Size::Quick => ![
                "zipf",
                "scale",
                "http",
                "python",
                "js",
                "processors",
                "rate",
                "auto",
                "once",
                "avro",
                "postgres",
            ]
            .iter()
            .any(|word| workload.contains(word)),
            true => self.size == Size::Full || !workload.ends_with("zipf"),
            false => self.only.iter().any(|start| workload.starts_with(start)),
        }
    }

    /// Those that do any work on Kafka records in the JVM or in Rust.
    fn general_kinds(&self, with_bare_loop: bool) -> Vec<Kind> {
        let all = [
            Kind::BareLoop,
            Kind::Penstock,
            Kind::ParallelConsumer,
            Kind::OwnBaseline,
            Kind::Baseline,
        ];
        all.into_iter()
            .skip(usize::from(!with_bare_loop))
            .filter(|kind| self.kinds.contains(kind))
            .collect()
    }

    fn contenders(&self, with_bare_loop: bool) -> Vec<Contender> {
        self.launch(&self.general_kinds(with_bare_loop))
    }

    /// Fresh processes, so that one workload's heap is not another's peak.
    fn launch(&self, kinds: &[Kind]) -> Vec<Contender> {
        let wanted = kinds.iter().filter(|kind| self.kinds.contains(kind));
        wanted.map(|&kind| Contender::launch(kind, &self.scenario)).collect()
    }
}

fn main() {
    let options = Options::parse();
    if options.bare_loop {
        return bare::serve();
    } else if options.bare_hyper {
        return hyper_client::serve();
    }
    let (runs, most_runs, length_ms, records) = match options.size {
        Size::Full => (5, 40, 3000, 4_000_000),
        Size::Quick => (1, 1, 1500, 1_000_000),
        Size::Tiny => (1, 1, 500, 1000),
    };
    let runs = options.runs.unwrap_or(runs).max(1);
    let mut kinds = match options.contenders.is_empty() {
        true => Kind::value_variants().to_vec(),
        false => options.contenders,
    };
    kinds.retain(|&kind| kind != Kind::Baseline);
    if let Some(program) = options.baseline {
        contender::BASELINE.get_or_init(|| program);
        kinds.push(Kind::Baseline);
    }
    let bench = Bench {
        size: options.size,
        only: options.only,
        kinds,
        runs,
        most_runs: options.most_runs.unwrap_or(most_runs).max(runs),
        length: Duration::from_millis(length_ms),
        records,
        endpoint: endpoint::start().expect("a port"),
        scenario: Scenario::new(Protocol::Classic),
        topics: Topics::default(),
        results: Results::default(),
    };
    bench.throughput();
    bench.scaling();
    bench.latency();
    bench.idle();
    bench.idle_processors();
    bench.start_up();
    bench.hand_over();
    bench.rate_limit();
    bench.auto_concurrency();
    bench.http();
    bench.languages();
    bench.exactly_once();
    bench.avro();
    bench.database();

    let out = options.out.unwrap_or_else(|| root().join("target/bench"));
    let table = bench.results.table();
    std::fs::create_dir_all(&out).expect("a folder");
    let chart = chart::draw(&bench.results.rows());
    for (name, text) in
        [("results.md", &table), ("results.svg", &chart), ("results.json", &bench.results.json())]
    {
        std::fs::write(out.join(name), text).expect("a file");
    }
    println!("{table}\nThe table, a chart and JSON are in {}", out.display());
}
