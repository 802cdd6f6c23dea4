//! Lists the dashboard's files, so that each is built into the program.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=dashboard");
    let mut files = Vec::new();
    for entry in fs::read_dir("dashboard")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if [".css", ".html", ".js", ".svg"].iter().any(|end| name.ends_with(end)) {
            let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/dashboard/", {name:?})"#);
            files.push(format!("({name:?}, include_str!({path}))"));
        }
    }
    files.sort();
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("dashboard.rs"), format!("&[{}]", files.join(",")))
}
