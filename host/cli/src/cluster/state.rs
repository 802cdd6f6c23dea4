use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::builder::RangedU64ValueParser;
use clap::{Args, Subcommand};
use penstock_api::letters::Data;
use penstock_api::state::{CellPage, CellReport, StateChoice};
use penstock_cluster::cells::{self, MAX_PAGE_CELLS, Scope};
use penstock_cluster::{Decoder, state};
use penstock_core::Record;
use penstock_core::text::printable;
use serde_json::json;

use super::dlq::show;
use super::report::{self, print};
use crate::options::Target;
use crate::table::{self, Table, print_escaped};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    /// Only this source topic
    #[arg(long, value_name = "NAME", global = true)]
    topic: Option<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Show one key's value and timers
    Get {
        key: String,
        #[command(flatten)]
        keys: Keys,
    },
    /// List keys in order, with their values and timers
    List {
        /// Start at this key
        #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true)]
        from: String,
        /// The most keys to show
        #[arg(long, default_value_t = 100, value_parser = RangedU64ValueParser::<usize>::from(1..=MAX_PAGE_CELLS as u64))]
        limit: usize,
        #[command(flatten)]
        keys: Keys,
    },
    /// Delete one key's value and timers, once every host of the group has stopped
    Delete {
        key: String,
        #[command(flatten)]
        keys: Keys,
    },
    /// Go on with whatever the changelog holds, once every host of the group has stopped
    Keep,
    /// Delete all values and timers, once every host of the group has stopped
    Clear {
        /// Confirm it, since it cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
struct Keys {
    /// Only this partition, which is quicker
    #[arg(long, value_name = "NUMBER")]
    partition: Option<i32>,
    /// The key is given in base64
    #[arg(long)]
    base64: bool,
}

impl Keys {
    fn read(self, key: String, topic: Option<String>) -> Result<(Scope, Vec<u8>)> {
        let key = cells::key_from(key, self.base64)?;
        Ok((Scope { topic, partition: self.partition }, key))
    }
}

pub fn state(Options { action, topic, target }: Options) -> Result<()> {
    const NO_STATE: &str = "that key has no state\n  fix: see the keys with `penstock state list`; a typed key needs --base64";
    let processor = report::one_processor(&target)?;
    let (choice, done) = match action {
        Action::Get { key, keys } => {
            let (scope, key) = keys.read(key, topic)?;
            let cells = cells::list(&processor, &scope, key.clone()..=key, 1)?.cells;
            ensure!(!cells.is_empty(), NO_STATE);
            return print(&target, &cells, |cells| cells.iter().for_each(print_cell));
        }
        Action::List { from, limit, keys } => {
            let (scope, from) = keys.read(from, topic)?;
            let page = cells::list(&processor, &scope, from.., limit)?;
            return print(&target, &page, |page| print_page(page, Decoder::new(&processor)));
        }
        Action::Delete { key, keys } => {
            let (scope, key) = keys.read(key, topic)?;
            let places = Vec::from_iter(
                state::delete(&processor, &scope, &key)?.iter().map(ToString::to_string),
            );
            ensure!(!places.is_empty(), NO_STATE);
            let say = |_: &_| table::print(format!("Deleted from {}.", places.join(", ")));
            return print(&target, &json!({"partitions": places}), say);
        }
        Action::Keep => (StateChoice::Keep, "Kept"),
        Action::Clear { yes } => {
            ensure!(
                yes,
                "this deletes all of {}'s state and timers for good\n  fix: add --yes",
                processor.name
            );
            (StateChoice::Clear, "Cleared")
        }
    };
    let topics = state::decide(&processor, topic.as_ref(), choice)?;
    let say = |_: &_| table::print(format!("{done} the state of {}.", topics.join(", ")));
    print(&target, &json!({"topics": topics}), say)
}

fn print_cell(CellReport { topic, partition, value, written, timers, .. }: &CellReport) {
    print_escaped(format!("partition {topic}/{partition}"));
    print_escaped(format!("written   {written}"));
    timers.iter().for_each(|(name, at)| print_escaped(format!("timer     {name} at {at}")));
    print_escaped(format!("value     {}", show(value.as_ref())));
}

/// A typed key as its handler sees it, and as `--base64` takes it.
fn typed_key(topic: &str, key: &Data, decoder: &mut Decoder) -> Option<String> {
    let stored = match key {
        Data::Text(text) => text.clone().into_bytes(),
        Data::Base64(text) => STANDARD.decode(text).ok()?,
    };
    // Like a timer's, it comes with no offset and no headers.
    let mut record = Record::new(-1, None, Some(&stored), None, &[]);
    let base64 = STANDARD.encode(&stored);
    match (decoder.decode(topic, &mut record), record.key()?) {
        (Ok(()), json) if json == stored => None,
        (Ok(()), json) => Some(format!("{} (base64 {base64})", printable(json, 100))),
        (Err(_), _) => Some(format!("(base64 {base64})")),
    }
}

fn print_page(CellPage { cells, next }: &CellPage, mut decoder: Decoder) {
    let short = |data| printable(show(data).as_bytes(), 100);
    let mut table = Table::new("KEY PARTITION WRITTEN TIMERS VALUE");
    for CellReport { topic, key, partition, written, timers, value, .. } in cells {
        let key = typed_key(topic, key, &mut decoder).unwrap_or_else(|| short(Some(key)));
        table.row(&[&key, partition, written, &timers.len(), &short(value.as_ref())]);
    }
    table.print("No keys.");
    match next {
        Some(Data::Text(key)) if key.contains(char::is_control) => {
            table::print(format!("For more, add --base64 --from={}", STANDARD.encode(key)))
        }
        Some(Data::Text(key)) => print_escaped(format!("For more, add --from={key}")),
        Some(Data::Base64(key)) => print_escaped(format!("For more, add --base64 --from={key}")),
        None => {}
    }
}
