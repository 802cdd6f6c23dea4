//! The data folder's files of JSON. Each is an object that names its format.

use std::path::Path;
use std::{fs, io};

use penstock_api::Refusal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data_dir::write_whole;

const FORMAT: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Unread {}

/// A missing file gives the default. An error says why the file cannot be used.
pub fn read<T: Default + DeserializeOwned>(path: &Path) -> Result<T, String> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        read => read.map_err(|error| error.to_string())?,
    };
    match serde_json::from_slice::<Stored<Unread>>(&bytes)
        .map_err(|error| error.to_string())?
        .format
    {
        FORMAT => serde_json::from_slice(&bytes).map_err(|error| error.to_string()),
        other => Err(format!("a newer Penstock wrote it, in format {other}")),
    }
}

pub fn encode(content: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec_pretty(&Stored { format: FORMAT, content }).expect("plain data")
}

/// As [`write_whole`], for an operator's request.
pub fn write(path: &Path, depth: usize, bytes: &[u8]) -> Result<(), Refusal> {
    write_whole(path, depth, bytes).map_err(|error| {
        let problem =
            format!("cannot write to {}: {error}", path.parent().unwrap_or(path).display());
        Refusal::unavailable(problem, "make room there, or make it writable")
    })
}
