use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{Language, embedded};

const MAX_NAME_BYTES: usize = 64;

#[derive(Args)]
pub struct Options {
    /// A folder that is new or empty. Its name becomes the project's and the group's.
    dir: PathBuf,
    #[arg(short, long, default_value = "rust", ignore_case = true)]
    lang: Language,
}

pub fn new(Options { dir, lang }: &Options) -> Result<()> {
    let unwritable = || format!("cannot write to {}", dir.display());
    fs::create_dir_all(dir).with_context(unwritable)?;
    let taken = fs::read_dir(dir)?.flatten().any(|entry| entry.file_name() != ".git");
    ensure!(!taken, "{} is not empty\n  fix: name a new folder", dir.display());
    let name = name_from(&dir.canonicalize()?.file_name().unwrap_or_default().to_string_lossy());
    for (path, content) in embedded::files_under(&format!("host/cli/templates/{}", lang.folder())) {
        let text = String::from_utf8_lossy(content).replace("{{name}}", &name);
        let path = dir.join(path.to_string_lossy().trim_end_matches(".tmpl"));
        embedded::write(&path, text.as_bytes()).with_context(unwritable)?;
    }
    embedded::write_sdk(dir, *lang).with_context(unwritable)?;
    println!("Made {name} in {}. In that folder:\n", dir.display());
    println!("  penstock build        compiles the handler");
    println!("  penstock test         checks it against records.jsonl");
    println!("  penstock dev --watch  runs it on an embedded broker, and again on every save");
    Ok(())
}

/// A name that Cargo, pip, npm, TOML and Kafka all take.
fn name_from(folder: &str) -> String {
    let lower = folder.to_ascii_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert_str(0, "handler-");
    }
    name.truncate(MAX_NAME_BYTES);
    name.trim_end_matches('-').to_owned()
}
