//! `test --update`: writes `expect`s into the samples' file, and leaves the rest as it was typed.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::samples::json::Members;
use crate::samples::{MAX_SAMPLE_BYTES, Sample, text_of};

pub struct Edit {
    start: usize,
    old: String,
    new: String,
}

impl Edit {
    pub fn new(sample: &Sample, expect: &str) -> Result<Self> {
        let (old, start) = sample.source.clone();
        let Members(members) = serde_json::from_str(&old)?;
        let mut new = old.clone();
        match members.iter().find(|(name, _)| name.eq_ignore_ascii_case("expect")) {
            Some((_, json)) => {
                let at = json.get().as_ptr().addr() - old.as_ptr().addr();
                new.replace_range(at..at + json.get().len(), expect);
            }
            None if members.is_empty() => new = format!("{{\"expect\": {expect}}}"),
            None => {
                // In an indented object it gets a line of its own, like the first member.
                let gap = &old[1..old.len() - old[1..].trim_start().len()];
                let gap = if gap.is_empty() { " " } else { gap };
                let end = old[..old.len() - 1].trim_end().len();
                new.insert_str(end, &format!(",{gap}\"expect\": {expect}"));
            }
        }
        ensure!(
            new.len() <= MAX_SAMPLE_BYTES,
            "with its outputs the sample would pass the limit of 2 MiB; write an `expect` without their values"
        );
        Ok(Self { start, old, new })
    }
}

/// The file is replaced whole or not at all.
pub fn apply(path: &Path, edits: &[Edit]) -> Result<()> {
    let write = || {
        let (path, mut text) = (path.canonicalize()?, Vec::new());
        text_of(File::open(&path)?).read_to_end(&mut text)?;
        let (mut updated, mut copied) = (Vec::new(), 0);
        for Edit { start, old, new } in edits {
            let is_there = text.get(*start..).is_some_and(|rest| rest.starts_with(old.as_bytes()));
            ensure!(is_there, "it was changed meanwhile\n  fix: run this again");
            updated.extend([&text[copied..*start], new.as_bytes()].concat());
            copied = start + old.len();
        }
        updated.extend(&text[copied..]);
        let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it is no file")?)?;
        file.write_all(&updated)?;
        file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot update {}", path.display()))
}
