//! Asking about each of the chosen processors, and printing the answers.

use anyhow::{Result, bail};
use penstock_config::{Config, ProcessorConfig};
use serde::Serialize;

use crate::options::Target;
use crate::table::{self, Table};

#[derive(Serialize)]
pub struct Row<T> {
    pub processor: String,
    #[serde(flatten)]
    pub item: T,
}

/// The configuration, with only the processor that was named, if one was.
pub fn config(target: &Target) -> Result<Config> {
    let mut config = target.files.load()?;
    let names = names(&config);
    config.processors.retain(|p| target.processor.as_ref().is_none_or(|name| *name == p.name));
    if config.processors.is_empty() {
        bail!("there is no such processor\n  fix: give --processor one of: {names}");
    }
    Ok(config)
}

pub fn one_processor(target: &Target) -> Result<ProcessorConfig> {
    let config = config(target)?;
    match config.processors.as_slice() {
        [only] => Ok(only.clone()),
        _ => bail!(
            "the configuration has several processors\n  fix: give --processor one of: {}",
            names(&config)
        ),
    }
}

pub fn collect<T>(
    target: &Target,
    ask: impl Fn(&ProcessorConfig) -> Result<Vec<T>, penstock_cluster::Error>,
) -> Result<Vec<Row<T>>> {
    let mut rows = Vec::new();
    for processor in config(target)?.processors {
        let row = |item| Row { processor: processor.name.clone(), item };
        rows.extend(ask(&processor)?.into_iter().map(row));
    }
    Ok(rows)
}

/// Prints the rows as JSON if that was asked for, and else their table.
pub fn show(target: &Target, rows: &impl Serialize, table: &Table, if_empty: &str) -> Result<()> {
    match target.json {
        true => table::print_json(&serde_json::to_value(rows)?)?,
        false => table.print(if_empty),
    }
    Ok(())
}

/// The same for one value.
pub fn print<T: Serialize>(target: &Target, value: &T, as_text: impl FnOnce(&T)) -> Result<()> {
    if target.json {
        return table::print_json(value);
    }
    as_text(value);
    Ok(())
}

fn names(config: &Config) -> String {
    config.processors.iter().map(|processor| processor.name.as_str()).collect::<Vec<_>>().join(", ")
}
