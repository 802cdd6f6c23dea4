//! Finding the hosts and their tokens.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use penstock_config::Config;
use penstock_http::parse_authorities;
use penstock_runtime::DataDir;
use tokio::runtime::Handle;

use super::answers::Clients;
use super::client::Client;
use crate::options::Target;

#[derive(Args)]
pub struct Hosts {
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    target: Target,
}

/// Where the hosts are, and what it takes to reach them.
#[derive(Args)]
pub struct Access {
    /// A host's admin listener, as HOST:PORT or a URL; may be repeated [default: the configuration's]
    #[arg(
        long,
        value_name = "ADDRESS",
        env = "PENSTOCK_ADMIN",
        value_delimiter = ',',
        global = true
    )]
    admin: Vec<String>,
    /// The token: one file for all hosts, or one for each [default: $PENSTOCK_TOKEN, or the configuration's]
    #[arg(long, value_name = "FILE", global = true)]
    token_file: Vec<PathBuf>,
    /// Certificates to trust beside the system's, in PEM
    #[arg(long, value_name = "FILE", global = true)]
    ca_file: Option<PathBuf>,
    /// Your name, for the record of who did what [default: $USER]
    #[arg(long, value_name = "NAME", env = "PENSTOCK_OPERATOR", global = true)]
    by: Option<String>,
}

impl Hosts {
    /// A host is left out if an earlier one has heard of it in its fleet, since that one speaks for both.
    pub async fn connect(&self) -> Result<Clients> {
        let mut clients = self.access.connect(&self.target)?;
        if clients.all.len() > 1 {
            let look = async |client: &Client| {
                let status = client.status().await?;
                Ok((status.run.clone(), client.hosts_beside(status).await?))
            };
            let (mut spoken_for, mut are_kept) = (BTreeSet::new(), Vec::new());
            for (_, answer) in clients.ask(look).await.all {
                let (run, hosts) = answer.unwrap_or_default();
                are_kept.push(!spoken_for.contains(&run));
                let members = hosts.into_iter().filter(|host| host.status.fleet.is_some());
                spoken_for.extend(members.map(|host| host.status.run));
            }
            let mut are_kept = are_kept.into_iter();
            clients.all.retain(|_| are_kept.next() == Some(true));
        }
        Ok(clients)
    }
}

impl Access {
    pub fn names_a_host(&self) -> bool {
        !self.admin.is_empty()
    }

    /// For what a configuration can do too. The variable alone does not outrank one, since that login
    /// may have rights that the host's lacks.
    pub fn prefers_a_host(&self, target: &Target) -> bool {
        let is_from_variable =
            std::env::var("PENSTOCK_ADMIN").is_ok_and(|it| it == self.admin.join(","));
        self.names_a_host() && !(is_from_variable && target.files.config.exists())
    }

    /// The first that answers, for what any host can do. It blocks.
    pub fn connect_to_one(&self, target: &Target) -> Result<Client> {
        let mut all = self.connect(target)?.all;
        let answers = |client: &Client| Handle::current().block_on(client.status()).is_ok();
        let first = all[..all.len() - 1].iter().position(answers);
        Ok(all.swap_remove(first.unwrap_or(all.len() - 1)))
    }

    fn connect(&self, target: &Target) -> Result<Clients> {
        let mut tokens: Vec<String> =
            self.token_file.iter().map(|file| read(file)).collect::<Result<_>>()?;
        tokens.extend(std::env::var("PENSTOCK_TOKEN").ok().filter(|_| self.token_file.is_empty()));
        let (mut addresses, mut ca_file) = (self.admin.clone(), self.ca_file.clone());
        if tokens.is_empty() || addresses.is_empty() {
            let config = target.files.load().map_err(|mut error| {
                error.fix += ", or give --admin with --token-file or PENSTOCK_TOKEN";
                error
            })?;
            tokens.extend(tokens.is_empty().then(|| token_of(&config)).transpose()?);
            addresses.extend(addresses.is_empty().then(|| address_of(&config)));
            ca_file = ca_file.or(config.admin.tls.map(|tls| tls.certificate));
        }
        ensure!(
            [1, addresses.len()].contains(&tokens.len()),
            "give --token-file once, or once for each --admin"
        );
        let authorities = ca_file.map(|file| {
            parse_authorities(&read(&file)?)
                .with_context(|| format!("{} holds no certificate", file.display()))
        });
        let authorities = authorities.transpose()?.unwrap_or_default();
        let by = self.by.clone().or_else(|| std::env::var("USER").ok()).unwrap_or_default();
        let mut clients: Vec<Client> = Vec::new();
        for (address, token) in addresses.iter().zip(tokens.iter().cycle()) {
            let processor = target.processor.clone();
            let client = Client::new(address.trim(), (token.trim(), &by), &authorities, processor)?;
            // A rollback that came twice would go back twice.
            if clients.iter().all(|other| other.address != client.address) {
                clients.push(client);
            }
        }
        Ok(Clients { all: clients, json: target.json })
    }
}

fn read(file: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn token_of(config: &Config) -> Result<String> {
    let generated = || DataDir::read_admin_token(&config.data_dir);
    config.admin.token.clone().map_or_else(generated, Ok).map_err(|error| {
        anyhow::anyhow!("cannot read admin-token in {}: {error}\n  fix: start the host first, or give --token-file or PENSTOCK_TOKEN", config.data_dir.display())
    })
}

fn address_of(config: &Config) -> String {
    let listen = config.admin.listen;
    let local = if listen.ip().is_unspecified() {
        SocketAddr::from(([127, 0, 0, 1], listen.port()))
    } else {
        listen
    };
    match config.admin.tls {
        Some(_) if local.ip().is_loopback() => format!("https://localhost:{}", local.port()),
        Some(_) => format!("https://{local}"),
        None => local.to_string(),
    }
}
