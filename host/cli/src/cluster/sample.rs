//! `penstock sample`: a topic's records, as samples for `test` and `dev`.

use anyhow::Result;
use clap::Args;
use penstock_api::letters::Window;
use penstock_cluster::samples;

use super::report;
use crate::options::{HostFiles, Target};
use crate::samples::print::print_sample;

#[derive(Args)]
pub struct Options {
    topic: String,
    /// How many records; they are the newest unless --from is given
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 10)]
    limit: usize,
    /// Only this partition
    #[arg(long, value_name = "NUMBER")]
    partition: Option<i32>,
    /// The first offset
    #[arg(long, value_name = "OFFSET")]
    from: Option<i64>,
    /// Whose login to use, if there are several processors [default: one that reads the topic]
    #[arg(short, long, value_name = "NAME")]
    processor: Option<String>,
    #[command(flatten)]
    files: HostFiles,
}

pub fn sample(Options { topic, limit, partition, from, processor, files }: Options) -> Result<()> {
    let processors = report::config(&Target { processor, json: false, files })?.processors;
    let reader = processors.iter().find(|processor| processor.topics.matches(&topic));
    let window = Window { partition, from, to: None, limit: Some(limit) };
    let found = samples::read(reader.unwrap_or(&processors[0]), &topic, &window)?;
    if found.is_empty() {
        eprintln!("No records.");
    }
    found.iter().for_each(|(record, origin)| print_sample(record, origin, 1));
    Ok(())
}
