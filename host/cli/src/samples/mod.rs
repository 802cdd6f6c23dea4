//! Sample records, such as `{"key": "a", "value": {"any": "JSON"}, "headers": {"h": "v"}}`.

pub mod data;
mod fields;
pub mod json;
pub mod print;
mod split;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use penstock_core::Output;
use penstock_core::text::printable;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

pub use self::split::MAX_SAMPLE_BYTES;
use self::split::{Piece, Splitter};

const SHAPE: &str = r#"write one object a line, such as {"key": "a", "value": {"id": 1}}"#;

#[derive(Default)]
pub struct Sample {
    /// The file and the line.
    pub place: String,
    /// Its topic is empty unless the sample names one.
    pub record: Output,
    /// The rest is for `penstock test` alone.
    pub offset: Option<i64>,
    pub attempt: Option<u32>,
    /// What its key's value is set to before the call.
    pub state: Option<Option<Vec<u8>>>,
    /// The same for its key's timers, each with the time until it is due.
    pub timers: Option<BTreeMap<String, Duration>>,
    /// Set if this is no record, but moves the clock.
    pub advance: Option<Duration>,
    pub expect: Option<Box<RawValue>>,
    pub expect_in_batch: Option<Box<RawValue>>,
    pub http: Option<Box<RawValue>>,
    /// `dev` reads this too.
    pub db: Option<Box<RawValue>>,
    /// The sample as it is written, and where that starts in the file's [`text_of`].
    pub source: (String, usize),
}

/// Each sample, or what is wrong with it.
pub type Samples = mpsc::Receiver<Result<Sample, String>>;

/// Reads on a thread of its own, since a terminal may say nothing for hours.
pub fn open(path: Option<&Path>) -> Result<Samples> {
    let (name, input): (String, Box<dyn Read + Send>) = match path {
        Some(path) => {
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            (path.display().to_string(), Box::new(file))
        }
        None => {
            if io::stdin().is_terminal() {
                eprintln!("Type records, and end with Ctrl-D: {SHAPE}");
            }
            ("standard input".to_owned(), Box::new(io::stdin()))
        }
    };
    let (sender, receiver) = mpsc::channel(64);
    thread::spawn(move || {
        if let Err(error) = read(&name, input, |sample| sender.blocking_send(sample).is_ok()) {
            let _ = sender.blocking_send(Err(format!("{name}: {error}")));
        }
    });
    Ok(receiver)
}

/// PowerShell writes UTF-16 when a tool's output is sent to a file.
pub fn text_of(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input)
}

fn read(
    name: &str,
    input: impl Read,
    mut emit: impl FnMut(Result<Sample, String>) -> bool,
) -> io::Result<()> {
    let mut splitter = Splitter::new(BufReader::new(text_of(input)));
    let (mut last_line, mut on_this_line) = (0, 0);
    while let Some(Piece { line, start, text }) = splitter.next()? {
        on_this_line =
            if std::mem::replace(&mut last_line, line) == line { on_this_line + 1 } else { 1 };
        let place = match on_this_line {
            1 => format!("{name}:{line}"),
            number => format!("{name}:{line}, sample {number}"),
        };
        let sample = text.and_then(|text| match fields::parse(&text, line) {
            Ok(sample) => Ok(Sample { place: place.clone(), source: (text, start), ..sample }),
            Err(problem) => Err(format!("{}\n  fix: {SHAPE}", printable(problem.as_bytes(), 400))),
        });
        if !emit(sample.map_err(|problem| format!("{place}: {problem}"))) {
            break;
        }
    }
    Ok(())
}
