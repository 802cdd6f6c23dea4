//! Every run's figures, and their medians as a table and as JSON.

use std::cell::RefCell;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::contender::{Contender, Kind};
use crate::ratio::Ratio;

pub const RATE: &str = "records/s";
pub const CPU: &str = "CPU µs/record";
pub const RSS: &str = "peak RSS MiB";

#[derive(Default)]
pub struct Results(RefCell<Vec<Row>>);

/// One contender on one workload.
#[derive(Clone)]
pub struct Row {
    pub workload: String,
    pub contender: String,
    kind: Kind,
    details: Value,
    /// Each measure with its runs, in the order in which they were made.
    pub measures: Vec<(&'static str, Vec<f64>)>,
}

/// The lowest, the median and the highest.
pub fn spread(runs: &[f64]) -> [f64; 3] {
    let (mut sorted, last) = (runs.to_vec(), runs.len() - 1);
    sorted.sort_by(f64::total_cmp);
    [sorted[0], sorted[last / 2].midpoint(sorted[runs.len() / 2]), sorted[last]]
}

impl Row {
    fn runs(&self, measure: &str) -> Option<&[f64]> {
        self.measures.iter().find(|(name, _)| *name == measure).map(|(_, runs)| &runs[..])
    }
}

/// Three significant digits, which is all that the spread supports.
pub fn show(value: f64) -> String {
    match value {
        1e6.. => format!("{:.2}M", value / 1e6),
        1e5.. => format!("{:.0}k", value / 1e3),
        1e4.. => format!("{:.1}k", value / 1e3),
        100.0.. | 0.0 => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

impl Results {
    pub fn add(&self, workload: &str, contender: &Contender, figures: &[(&'static str, f64)]) {
        let shown: Vec<String> =
            figures.iter().map(|&(name, value)| format!("{} {name}", show(value))).collect();
        eprintln!("{workload}: {}: {}", contender.name, shown.join(", "));
        let mut rows = self.0.borrow_mut();
        let known =
            rows.iter().position(|row| row.workload == workload && row.contender == contender.name);
        let index = known.unwrap_or_else(|| {
            rows.push(Row {
                workload: workload.to_owned(),
                contender: contender.name.clone(),
                kind: contender.kind,
                details: contender.details.clone(),
                measures: figures.iter().map(|&(name, _)| (name, Vec::new())).collect(),
            });
            rows.len() - 1
        });
        for ((_, runs), &(_, value)) in rows[index].measures.iter_mut().zip(figures) {
            runs.push(value);
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        self.0.borrow().clone()
    }

    /// Markdown: the median, then the lowest and the highest run.
    pub fn table(&self) -> String {
        let names = |row: &Row| row.measures.iter().map(|measure| measure.0).collect::<Vec<_>>();
        let mut text = String::new();
        for rows in self.rows().chunk_by(|a, b| names(a) == names(b)) {
            let names = names(&rows[0]);
            let _ = writeln!(
                text,
                "\n| Workload | Contender | {} |\n|---|---|{}",
                names.join(" | "),
                "---|".repeat(names.len())
            );
            for row in rows {
                let cells = row.measures.iter().map(|(_, runs)| {
                    let [lowest, median, highest] = spread(runs).map(show);
                    format!(" {median} ({lowest}–{highest}) |")
                });
                let _ = writeln!(
                    text,
                    "| {} | {} |{}",
                    row.workload,
                    row.contender,
                    cells.collect::<String>()
                );
            }
        }
        text + &self.ratio_table()
    }

    /// Penstock's figure over this row's, if that is another contender's and has the measure.
    fn ratio(&self, theirs: &Row, measure: &str) -> Option<Ratio> {
        let rows = self.0.borrow();
        let is_ours = |row: &&Row| row.kind == Kind::Penstock && row.workload == theirs.workload;
        let ours = rows.iter().find(is_ours).filter(|_| theirs.kind != Kind::Penstock)?;
        Some(Ratio::of(ours.runs(measure)?, theirs.runs(measure)?))
    }

    /// The widest doubt about Penstock's rate over another contender's.
    pub fn doubt(&self, workload: &str) -> f64 {
        let rows = self.rows().into_iter().filter(|row| row.workload == workload);
        rows.filter_map(|row| self.ratio(&row, RATE)).map(|ratio| ratio.doubt).fold(0.0, f64::max)
    }

    fn ratio_table(&self) -> String {
        let line = |row: &Row| {
            let (rate, cpu) = (self.ratio(row, RATE)?, self.ratio(row, CPU)?);
            let Row { workload, contender, .. } = row;
            Some(format!("| {workload} | {contender} | {rate} | {cpu} | {} |\n", rate.pairs))
        };
        let lines: String = self.rows().iter().filter_map(line).collect();
        format!(
            "\n| Workload | Penstock over | Rate | CPU | Pairs |\n|---|---|---|---|---|\n{lines}"
        )
    }

    pub fn json(&self) -> String {
        let entry = |row: Row| {
            let measures = row.measures.iter().map(|(name, runs)| {
                ((*name).to_owned(), json!({"median": spread(runs)[1], "runs": runs}))
            });
            json!({
                "workload": row.workload,
                "contender": row.contender,
                "version": row.details["version"],
                "jvm": row.details["jvm"],
                "settings": row.details["settings"],
                "measures": measures.collect::<serde_json::Map<_, _>>(),
            })
        };
        let cores = std::thread::available_parallelism().map_or(0, usize::from);
        format!(
            "{:#}\n",
            json!({"cores": cores, "results": self.rows().into_iter().map(entry).collect::<Vec<_>>()})
        )
    }
}
