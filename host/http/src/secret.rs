//! A file that holds a token, and that another program replaces as it sees fit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::UTF_8;

const MAX_BYTES: u64 = 1 << 20;

/// Its text, with no space around it.
pub fn read_secret(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
    Ok(UTF_8.decode(&bytes).0.trim().to_owned())
}
