//! `penstock sample`: a topic's records, as samples for `test` and `dev`.

use anyhow::Result;
use clap::Args;
use penstock_api::letters::Window;
use penstock_cluster::{Decoder, samples};
use penstock_core::{Origin, Record};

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
    let typed = processors.iter().find(|processor| processor.grants.formats.of(&topic).is_some());
    let reader = processors.iter().find(|processor| processor.topics.matches(&topic));
    let reader = reader.or(typed).unwrap_or(&processors[0]);
    let window = Window { partition, from, limit: Some(limit), ..Window::default() };
    let found = samples::read(reader, &topic, &window)?;
    if found.is_empty() {
        eprintln!("No records.");
    }
    let mut decoder = Decoder::new(reader);
    found.into_iter().for_each(|(record, origin)| print_decoded(&mut decoder, record, &origin, 1));
    Ok(())
}

/// A typed record's sample has its JSON, so that it needs no registry.
pub fn print_decoded(decoder: &mut Decoder, mut record: Record, origin: &Origin, attempt: u32) {
    if let Err(why) = decoder.decode(&origin.topic.name, &mut record) {
        eprintln!(
            "warning: at offset {}, the sample has the bytes as they are stored: {why}",
            origin.offset
        );
    }
    print_sample(&record, origin, attempt);
}
