//! Metrics and log lines in native tests.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::log::Fields;
use crate::metrics::Labels;

type Series = (String, BTreeMap<String, String>);

thread_local! {
    static MEASURED: RefCell<BTreeMap<Series, Vec<f64>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Each value that this thread, and so one test, has given the metric with exactly these labels.
pub fn measured(name: &str, labels: Labels<'_>) -> Vec<f64> {
    MEASURED.with_borrow(|all| all.get(&series(name, labels)).cloned().unwrap_or_default())
}

pub(crate) fn say_metric(_kind: u32, name: &str, value: f64, _bounds: &[f64], labels: Labels<'_>) {
    MEASURED.with_borrow_mut(|all| all.entry(series(name, labels)).or_default().push(value));
}

pub(crate) fn say_log(level: u32, message: &str, fields: Fields<'_>) {
    let fields: String = fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    eprintln!("{} {message}{fields}", ["ERROR", "WARN", "INFO", "DEBUG"][level as usize - 1]);
}

fn series(name: &str, labels: Labels<'_>) -> Series {
    (name.to_owned(), labels.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}
