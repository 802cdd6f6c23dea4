//! Defaults and limits for the host as a whole.

use std::time::Duration;

use bytesize::{MIB, TIB};
use penstock_core::Topic;

use penstock_settings::Declared;
use penstock_zookeeper::{Ensemble, is_valid_node_name};

use crate::kafka::Cluster;
use crate::processor::Servers;
use crate::source::Source;
use crate::table::{Table, show_period};
use crate::{Config, ConfigError, HostOptions, ProcessorConfig, admin, file, formats, processor};

const MAX_PROCESSORS: usize = 256;
const MIN_BUFFER_PER_PROCESSOR: u64 = 4 * MIB;

pub fn config(file: file::File, source: &Source<'_>) -> Result<Config, ConfigError> {
    let table = |name| Table { source, path: vec![name] };
    let (host, kafka, processors) = (table("host"), table("kafka"), table("processors"));
    let count = file.processors.len();
    if !(1..=MAX_PROCESSORS).contains(&count) {
        let fix =
            format!("define 1 to {MAX_PROCESSORS}, each in a table such as [processors.orders]");
        return processors.refuse("", format!("the file defines {count} processors"), fix);
    }

    let mut options = HostOptions::default();
    let entry: file::Host = host.read(options.keys())?;
    let host_id = match &entry.id {
        Some(id) => host.name("id", "host id", id)?,
        None => default_host_id(),
    };
    let buffer_range = MIN_BUFFER_PER_PROCESSOR * count as u64..=TIB;
    let default_buffer = (256 * MIB).max(*buffer_range.start());
    let kafka = Cluster::read(file.kafka, &host_id, &kafka)?;
    let registry =
        formats::registry(file.schema_registry, &kafka.registry, &table("schema_registry"))?;
    let ensemble = file.zookeeper.map(|entry| ensemble(entry, &table("zookeeper"))).transpose()?;
    let servers = Servers { kafka, ensemble, registry };
    let api_deploys = file.admin.api_deploys.is_none_or(|choice| choice.0);
    let admin = admin::admin(file.admin, &table("admin"))?;
    let mut config = Config {
        host_id,
        data_dir: source.resolve(entry.data_dir.as_deref().unwrap_or(".penstock")),
        buffer_memory: host.size(
            "buffer_memory",
            entry.buffer_memory,
            default_buffer,
            buffer_range,
        )?,
        options,
        id_is_generated: entry.id.is_none(),
        api_deploys,
        fleet: file.fleet.map(|entry| admin::fleet(entry, &admin, &table("fleet"))).transpose()?,
        admin,
        tracing: file.tracing.map(|entry| admin::tracing(entry, &table("tracing"))).transpose()?,
        processors: Vec::new(),
        files: Vec::new(),
    };
    for name in file.processors.into_keys() {
        let table = Table { source, path: vec!["processors", &name] };
        let processor = processor::read(&table, &servers, options.guest_memory)?;
        if let Some(other) = config.processors.iter().find(|other| other.group == processor.group) {
            let problem = format!(
                "the processors {} and {name} both use the group {}",
                other.name, other.group
            );
            return table.refuse("group", problem, "give each processor a group of its own");
        }
        let clash = |one: &ProcessorConfig, other: &ProcessorConfig| {
            one.flow.private_topics().find(|topic| other.reads(topic)).cloned()
        };
        if let Some((other, topic)) = config.processors.iter().find_map(|other| {
            Some((other, clash(other, &processor).or_else(|| clash(&processor, other))?))
        }) {
            let problem = format!(
                "the processors {} and {name} both read {topic}, which holds one's own copies",
                other.name
            );
            return table.refuse("", problem, "give each its own retry, shaping and redrive topics, and keep patterns from matching them");
        }
        config.processors.push(processor);
    }
    config.files = source.files.take();
    Ok(config)
}

fn ensemble(entry: file::ZooKeeper, table: &Table<'_>) -> Result<Ensemble, ConfigError> {
    if entry.servers.0.iter().any(|server| server.contains('/')) {
        return table.refuse(
            "servers",
            "an entry of `servers` has a path",
            "move the path to `chroot`",
        );
    }
    let chroot = entry.chroot.as_deref().unwrap_or_default().trim().trim_matches('/');
    if !chroot.is_empty() && !chroot.split('/').all(is_valid_node_name) {
        return table.refuse(
            "chroot",
            format!("{chroot:?} is not a ZooKeeper path"),
            "write it like \"/kafka/prod\"",
        );
    }
    if entry.auth.as_ref().is_some_and(|auth| !auth.contains(':')) {
        return table.refuse("auth", "`auth` has no colon", "write it as \"user:password\"");
    }
    let asked = entry.session_timeout.map_or(Duration::from_secs(15), |period| period.0);
    let range = Duration::from_secs(1)..=Duration::from_secs(600);
    Ok(Ensemble {
        servers: table.servers("servers", entry.servers, "localhost:2181")?,
        chroot: if chroot.is_empty() { String::new() } else { format!("/{chroot}") },
        session_timeout: table.within("session_timeout", asked, range, show_period)?,
        auth: entry.auth,
    })
}

fn default_host_id() -> String {
    let hostname = gethostname::gethostname().to_string_lossy().into_owned();
    let hostname = if Topic::is_valid_name(&hostname) { &hostname } else { "host" };
    format!("{hostname}-{:08x}", getrandom::u32().unwrap_or_else(|_| std::process::id()))
}
