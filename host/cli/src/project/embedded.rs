//! The SDKs, the WIT and the templates, which the binary carries because no registry has them.

use std::path::Path;
use std::{fs, io};

use super::Language;

/// Each file's path in the repository, and its content.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub fn files_under(folder: &str) -> impl Iterator<Item = (&'static Path, &'static [u8])> {
    FILES.iter().filter_map(move |&(path, content)| {
        Some((Path::new(path).strip_prefix(folder).ok()?, content))
    })
}

/// Brings the project's copy of the SDK and the WIT up to this binary's.
pub fn write_sdk(project: &Path, language: Language) -> io::Result<()> {
    // The Rust SDK looks for the WIT two folders up, as in the repository.
    let sdk = if language == Language::Rust { ".penstock/sdk/rust" } else { ".penstock/sdk" };
    for (from, to) in
        [(format!("guest-sdk/{}", language.folder()), sdk), ("wit".to_owned(), ".penstock/wit")]
    {
        for (path, content) in files_under(&from) {
            write(&project.join(to).join(path), content)?;
        }
    }
    Ok(())
}

/// Leaves an equal file alone, since build tools go by its time.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}
