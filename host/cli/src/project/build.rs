//! `penstock build`. Python and JavaScript are built by a script that comes with their SDK.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{HANDLER, Language, embedded};
use crate::trial::{self, Trial};

const TARGET: &str = "wasm32-wasip2";
const GET_RUST: &str =
    "install rustup (Debian: apt install rustup), then run `rustup default stable`";

pub enum Kind {
    Full,
    /// See `dev/draft.rs`. Rust has no drafts.
    Draft,
}

/// It blocks.
pub fn build() -> Result<()> {
    write(Kind::Full, HANDLER)?;
    // Compiled now, so that no other command has to. The limits are the project's, if its file loads.
    let configure = |handler| trial::configure(&Trial::of(handler), trial::NO_BROKER);
    let (config, _) = configure(None).or_else(|_| configure(Some(HANDLER.into())))?;
    let mut processor = config.processors[0].clone();
    (processor.handler, processor.batch) = (HANDLER.into(), None);
    trial::loader(&config)?.load(&processor, Default::default())?;
    eprintln!("Built {HANDLER} ({} KiB)", fs::metadata(HANDLER)?.len() >> 10);
    Ok(())
}

pub fn write(kind: Kind, out: &str) -> Result<()> {
    let language = Language::of_project()?;
    embedded::write_sdk(Path::new("."), language).context("cannot write the SDK to .penstock")?;
    let (script, how_to_install) = match language {
        Language::Rust => return build_rust(out),
        Language::Python => (
            ["python3", ".penstock/sdk/build.py"],
            "install Python (Debian: apt install python3 python3-venv)",
        ),
        Language::Js => (
            ["node", ".penstock/sdk/build.mjs"],
            "install Node.js (Debian: apt install nodejs npm)",
        ),
    };
    let arguments: &[&str] = match kind {
        Kind::Full => &[out],
        Kind::Draft => &["--draft", out],
    };
    run(&[&script, arguments].concat(), how_to_install).map(drop)
}

fn build_rust(out: &str) -> Result<()> {
    let libraries = run(&["rustc", "--print", "target-libdir", "--target", TARGET], GET_RUST)?;
    if !Path::new(libraries.trim()).exists() {
        bail!("Rust's {TARGET} target is not installed\n  fix: run `rustup target add {TARGET}`");
    }
    let mut cargo = vec!["cargo", "build", "--release", "--target", TARGET];
    cargo.push("--message-format=json-render-diagnostics");
    // `usize` has 32 bits here, so a sum that is right in a unit test could silently wrap.
    if release_setting("overflow-checks").is_none() {
        cargo.push("--config=profile.release.overflow-checks=true");
    }
    let messages = run(&cargo, GET_RUST)?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let files = messages.filter_map(|mut message| {
        serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()).ok()
    });
    let built =
        files.flatten().rfind(|file| file.extension().is_some_and(|extension| extension == "wasm"));
    let built = built.context("Cargo built no .wasm file\n  fix: set `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")?;
    // In two steps, so that a running host never reads half a file.
    let staged = ".penstock/handler.partial";
    fs::write(staged, fs::read(built)?)?;
    Ok(fs::rename(staged, out)?)
}

fn release_setting(name: &str) -> Option<toml::Value> {
    let manifest: toml::Table = fs::read_to_string("Cargo.toml").ok()?.parse().ok()?;
    manifest.get("profile")?.get("release")?.get(name).cloned()
}

/// Returns what the program printed. Its progress and errors go straight to the terminal.
fn run(words: &[&str], how_to_install: &str) -> Result<String> {
    let program = words[0];
    let output = match Command::new(program)
        .args(&words[1..])
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
    {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("{program} was not found\n  fix: {how_to_install}")
        }
        output => output.with_context(|| format!("cannot run {program}"))?,
    };
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() && program != "cargo" {
        eprint!("{printed}");
    }
    ensure!(output.status.success(), "the build failed; the cause is above");
    Ok(printed)
}
