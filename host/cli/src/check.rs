use anyhow::{Result, ensure};
use clap::Args;
use penstock_cluster::preflight::{Finding, Level, check_connection, check_fleet};

use crate::options::HostFiles;
use crate::trial;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    files: HostFiles,
    /// Also check that the servers answer, the topics exist and the rights suffice
    #[arg(long)]
    connect: bool,
}

pub fn check(options: &Options) -> Result<()> {
    let config = options.files.load()?;
    config.admin.tls.iter().try_for_each(penstock_admin::check_tls)?;
    let loader = trial::loader(&config)?;
    let pools: Vec<_> = config
        .processors
        .iter()
        .map(|processor| loader.load(processor, Default::default()))
        .collect::<Result<_, _>>()?;
    let mut problems = 0;
    for (processor, pool) in config.processors.iter().zip(&pools) {
        let topics: Vec<&str> = processor.topics.entries().collect();
        println!(
            "{}: group {} ({}) reads {}",
            processor.name,
            processor.group,
            processor.protocol.name(),
            topics.join(", ")
        );
        println!("  ok    handler {}", pool.handler().digest);
        problems += if options.connect { print(&check_connection(processor)) } else { 0 };
    }
    if let Some(fleet) = config.fleet.as_ref().filter(|_| options.connect) {
        println!("the fleet {}", fleet.name);
        problems += print(&check_fleet(&config, fleet));
    }
    ensure!(problems == 0, "{problems} check(s) failed");
    println!("{} is valid", options.files.config.display());
    Ok(())
}

/// Returns how many are failures.
fn print(findings: &[Finding]) -> usize {
    for finding in findings {
        let word = match finding.level {
            Level::Ok => "ok",
            Level::Warning => "warn",
            Level::Failure => "FAIL",
        };
        println!("  {word:5} {}", finding.text);
    }
    findings.iter().filter(|finding| finding.level == Level::Failure).count()
}
