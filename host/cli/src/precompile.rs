//! `penstock precompile`: machine code for an image, so that a fresh host has nothing to compile.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use penstock_runtime::{HandlerFile, Precompiled};

use crate::table;

#[derive(Args)]
pub struct Options {
    /// The compiled handlers
    #[arg(required = true, value_name = "HANDLER")]
    handlers: Vec<PathBuf>,
    /// The folder, which `run` is then given too
    #[arg(long, value_name = "DIR", env = "PENSTOCK_PRECOMPILED")]
    precompiled: PathBuf,
}

pub fn precompile(Options { handlers, precompiled }: Options) -> Result<()> {
    let folder = Precompiled(precompiled);
    for path in handlers {
        let name = path.display();
        let handler = HandlerFile::read(&path)
            .map_err(|error| anyhow!("the handler {name} {error}\n  fix: {}", error.fix()))?;
        let file = (folder.add(&handler))
            .with_context(|| format!("cannot precompile {name} into {}", folder.0.display()))?;
        table::print(file.display());
    }
    Ok(())
}
