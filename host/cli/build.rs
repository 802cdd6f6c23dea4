//! Lists the files that `penstock new` and `penstock build` write out, and sets the linker up.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const FOLDERS: [&str; 3] = ["guest-sdk", "wit", "host/cli/templates"];
const LEFT_OUT: [&str; 4] = ["tests", "target", "node_modules", "__pycache__"];
/// Functions of librdkafka. `unpacking.rs` and `heartbeats.rs` in `host/kafka/src/raw/` have their
/// wrappers, and say why.
const WRAPPED: [&str; 3] =
    ["rd_slice_peek", "rd_kafka_buf_new_shadow", "rd_kafka_broker_buf_enq_replyq"];

fn main() -> io::Result<()> {
    for function in WRAPPED {
        println!("cargo::rustc-link-arg=-Wl,--wrap={function}");
    }
    let root = Path::new("../..").canonicalize()?;
    let mut files = Vec::new();
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed=../../{folder}");
        collect(&root.join(folder), &mut files)?;
    }
    files.sort();
    let entry = |file: &PathBuf| {
        format!("({:?}, include_bytes!({file:?})),", file.strip_prefix(&root).unwrap_or(file))
    };
    let list = format!("&[{}]", files.iter().map(entry).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("embedded.rs"), list)
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !path.is_dir() {
            files.push(path);
        } else if !LEFT_OUT.contains(&&*name) && (!name.starts_with('.') || name == ".cargo") {
            collect(&path, files)?;
        }
    }
    Ok(())
}
