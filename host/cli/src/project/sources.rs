//! The files that a project's author writes, with the times at which they were saved.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, ensure};

const MAX_ENTRIES: usize = 20_000;
/// What tools write.
const IGNORED: [&str; 6] =
    ["target", "node_modules", "__pycache__", "venv", "Cargo.lock", "package-lock.json"];

#[derive(PartialEq)]
pub struct Sources(BTreeMap<PathBuf, SystemTime>);

impl Sources {
    pub fn scan() -> Result<Self> {
        let (mut files, mut folders, mut seen) = (BTreeMap::new(), vec![PathBuf::from(".")], 0);
        while let Some(folder) = folders.pop() {
            // Whatever vanishes meanwhile shows as a change in the next scan.
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                seen += 1;
                ensure!(
                    seen <= MAX_ENTRIES,
                    "this folder has more than {MAX_ENTRIES} files\n  fix: go to the handler's own folder"
                );
                let name = entry.file_name().to_string_lossy().into_owned();
                let ignored = name.starts_with('.')
                    || name.contains(".wasm")
                    || name.ends_with(".log")
                    || IGNORED.contains(&&*name);
                match entry.metadata().ok().filter(|_| !ignored) {
                    Some(metadata) if metadata.is_dir() => folders.push(entry.path()),
                    Some(metadata) => _ = files.insert(entry.path(), metadata.modified()?),
                    None => {}
                }
            }
        }
        Ok(Self(files))
    }

    pub fn code_newer_than(&self, time: SystemTime) -> Option<&PathBuf> {
        let is_code = |file: &PathBuf| {
            file.extension()
                .is_some_and(|end| ["rs", "py", "js", "mjs", "ts"].iter().any(|code| end == *code))
        };
        self.0.iter().find(|(file, saved)| is_code(file) && **saved > time).map(|(file, _)| file)
    }
}
