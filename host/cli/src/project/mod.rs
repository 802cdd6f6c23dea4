//! The handler author's loop: `new`, `build` and `test`. A project is the current folder.

pub mod build;
mod embedded;
pub mod new;
mod sources;
pub mod test;

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;

pub use self::sources::Sources;

pub const HANDLER: &str = "handler.wasm";
pub const SAMPLES: &str = "records.jsonl";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    /// JavaScript or TypeScript
    #[value(aliases = ["javascript", "ts", "typescript"])]
    Js,
}

impl Language {
    pub fn of_project() -> Result<Self> {
        let manifests = [
            ("Cargo.toml", Self::Rust),
            ("pyproject.toml", Self::Python),
            ("package.json", Self::Js),
        ];
        let found = manifests.into_iter().find(|(manifest, _)| Path::new(manifest).exists());
        found.map(|(_, language)| language).context(
            "this folder has no Cargo.toml, pyproject.toml or package.json\n  fix: go to the project's folder, or make one with `penstock new DIR --lang rust`",
        )
    }

    fn folder(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
        }
    }
}
