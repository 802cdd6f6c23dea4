//! Every run's figures, and their medians as a table and as JSON.

use std::cell::RefCell;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::contender::Contender;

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
    details: Value,
    /// Each measure with its runs, in ascending order.
    pub measures: Vec<(&'static str, Vec<f64>)>,
}

pub fn median(sorted: &[f64]) -> f64 {
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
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
                details: contender.details.clone(),
                measures: figures.iter().map(|&(name, _)| (name, Vec::new())).collect(),
            });
            rows.len() - 1
        });
        for ((_, runs), &(_, value)) in rows[index].measures.iter_mut().zip(figures) {
            runs.push(value);
            runs.sort_by(f64::total_cmp);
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
                    format!(
                        " {} ({}–{}) |",
                        show(median(runs)),
                        show(runs[0]),
                        show(runs[runs.len() - 1])
                    )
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
        text
    }

    pub fn json(&self) -> String {
        let entry = |row: Row| {
            let measures = row.measures.iter().map(|(name, runs)| {
                ((*name).to_owned(), json!({"median": median(runs), "runs": runs}))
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
