//! Dead letters as tables, as text and as samples.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use penstock_api::letters::{Counts, Data, Letter, Summary};
use penstock_core::{Origin, Record, Topic, TopicId};

use crate::samples::print::print_sample;
use crate::table::{self, Table, or_dash, print_escaped};

pub fn table_of(letters: &[Summary]) -> Table {
    let mut table = Table::new("PARTITION OFFSET AT SOURCE KEY ATTEMPTS REDRIVEN FAILURE MESSAGE");
    for letter in letters {
        table.row(&[
            &letter.partition,
            &letter.offset,
            &or_dash(letter.at.as_ref()),
            &source(letter),
            &or_dash(letter.key_preview.as_ref()),
            &letter.failed_attempts,
            &redriven(letter),
            &letter.failure,
            &letter.message,
        ]);
    }
    table
}

pub fn print_counts(Counts { letters, reasons, other }: &Counts) {
    let mut table = Table::new("LETTERS REDRIVEN FIRST LAST KIND PATTERN");
    for reason in reasons {
        let [first, last] = [&reason.first, &reason.last].map(|at| or_dash(at.as_ref()));
        let redriven = or_dash(reason.redriven);
        table.row(&[&reason.letters, &redriven, &first, &last, &reason.kind, &reason.pattern]);
    }
    table.print("No dead letters.");
    match (letters, other) {
        (0, _) => {}
        (_, 0) => table::print(format!("{letters} in all")),
        _ => table::print(format!("{letters} in all, of which {other} have other reasons")),
    }
}

pub fn print_letter(Letter { summary, key, value, headers, undecoded, .. }: &Letter) {
    print_escaped(format!("source    {}", source(summary)));
    print_escaped(format!(
        "failed    {}, after {} attempt(s)",
        summary.at.as_deref().unwrap_or("-"),
        summary.failed_attempts
    ));
    print_escaped(format!("handler   {}", summary.handler));
    print_escaped(format!("failure   {}: {}", summary.failure, summary.message));
    print_escaped(format!("redriven  {}", redriven(summary)));
    print_escaped(format!("key       {}", show(key.as_ref())));
    headers.iter().for_each(|(name, value)| {
        print_escaped(format!("header    {name}: {}", show(value.as_ref())))
    });
    print_escaped(format!("value     {}", show(value.as_ref())));
    undecoded.iter().for_each(|why| print_escaped(format!("undecoded {why}")));
}

/// For a letter that a host has read and decoded.
pub fn print_as_sample(letter: &Letter) -> Result<()> {
    let Letter { summary, key, value, headers, undecoded, source_timestamp_ms } = letter;
    let bytes = |data: &Option<Data>| match data {
        None => Ok(None),
        Some(Data::Text(text)) => Ok(Some(text.clone().into_bytes())),
        Some(Data::Base64(text)) => STANDARD.decode(text).map(Some),
    };
    let values: Vec<_> = headers.iter().map(|(_, value)| bytes(value)).collect::<Result<_, _>>()?;
    let headers =
        headers.iter().zip(&values).map(|((name, _), value)| (name.as_bytes(), value.as_deref()));
    let (key, value) = (bytes(key)?, bytes(value)?);
    let record = Record::new(0, None, key.as_deref(), value.as_deref(), &Vec::from_iter(headers));
    let origin = Origin {
        topic: Topic { name: summary.source_topic.as_str().into(), id: TopicId::default() },
        partition: summary.source_partition,
        offset: summary.source_offset,
        timestamp_ms: *source_timestamp_ms,
        failed_attempts: 0,
        due_ms: None,
    };
    if let Some(why) = undecoded {
        eprintln!("warning: the sample has the bytes as they are stored: {}", why.escape_debug());
    }
    print_sample(&record, &origin, summary.failed_attempts);
    Ok(())
}

pub fn show(data: Option<&Data>) -> String {
    match data {
        None => "(none)".to_owned(),
        Some(Data::Text(text)) => text.clone(),
        Some(Data::Base64(text)) => format!("(base64) {text}"),
    }
}

fn source(letter: &Summary) -> String {
    format!("{}/{}@{}", letter.source_topic, letter.source_partition, letter.source_offset)
}

fn redriven(letter: &Summary) -> &'static str {
    letter.redriven.map_or("unknown", |it| if it { "yes" } else { "no" })
}
