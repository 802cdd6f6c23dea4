//! The quick build of `--watch`. A draft is an interpreter that was compiled once, with the user's
//! code as files. Its top-level code runs in each new instance, and not during the build.

use std::fs;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use penstock_config::Config;
use penstock_core::text::printable;
use penstock_core::{Record, RunRecord, Topic, TopicId, Verdict};
use tokio::runtime::Handle;

use crate::project::build::{self, Kind};
use crate::project::{HANDLER, Language};
use crate::trial;

const DRAFT: &str = ".penstock/draft.wasm";

/// Leaves the handler as it was if the build fails. It blocks.
pub fn build(config: &Config) -> Result<()> {
    if Language::of_project()? != Language::Rust {
        build::write(Kind::Draft, DRAFT)?;
        if starts_in_time(config)? {
            return fs::rename(DRAFT, HANDLER).with_context(|| format!("cannot write {HANDLER}"));
        }
        eprintln!(
            "The top-level code is too heavy to run in each instance, so this is a full build"
        );
    }
    build::write(Kind::Full, HANDLER)
}

/// A draft answers a record that has no topic by running only the top-level code.
fn starts_in_time(config: &Config) -> Result<bool> {
    let mut processor = config.processors[0].clone();
    processor.handler = DRAFT.into();
    processor.grants.http.allowed.clear();
    processor.grants.formats = Default::default();
    let pool = trial::loader(config)?.load(&processor, Default::default())?;
    let no_topic = Arc::new(Topic { name: "".into(), id: TopicId::default() });
    let (record, began) = (Record::new(0, None, None, None, &[]), Instant::now());
    let outcome =
        Handle::current().block_on(pool.try_record(no_topic, 0, RunRecord::first(record)));
    match outcome.map(|outcome| outcome.verdict) {
        // The start counts against an instance's first call, which must keep most of its time.
        Ok(Verdict::Ack) => {
            let limit = processor.limits.cpu_timeout.min(processor.limits.ack_timeout);
            Ok(began.elapsed() < limit / 2)
        }
        Ok(Verdict::Reject(failure)) => {
            let lines = failure.reason().lines().map(|line| printable(line.as_bytes(), 1024));
            bail!("{}", Vec::from_iter(lines).join("\n"))
        }
        _ => Ok(false),
    }
}
