//! `penstock dashboard`: the dashboard in a browser, signed in.

use std::process::{Command, Stdio};

use anyhow::Result;
use clap::Args;

use super::hosts::Hosts;
use crate::table;

#[derive(Args)]
pub struct Options {
    /// Only print the link, and start no browser
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    hosts: Hosts,
}

pub async fn dashboard(options: Options) -> Result<()> {
    let link = options.hosts.connect().await?.all[0].sign_in_link().await?;
    eprintln!("This link signs in once, within a minute:");
    table::print(&link);
    if !options.print {
        let browser = std::env::var("BROWSER").unwrap_or("xdg-open".to_owned());
        let mut command = Command::new(&browser);
        command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if let Err(error) = command.spawn() {
            eprintln!("Open it yourself, since {browser} cannot be started: {error}");
        }
    }
    Ok(())
}
