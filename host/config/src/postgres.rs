//! The `postgres` table, and what cannot go with it. No error quotes the URL.

use std::sync::Arc;

use penstock_postgres::{Address, Database, Options, Tables};
use penstock_settings::Declared;

use crate::table::Table;
use crate::{ConfigError, ProcessorConfig, file};

pub fn read(group: &str, processor: &Table<'_>) -> Result<Arc<Database>, ConfigError> {
    let (table, mut options) = (processor.below(&["postgres"]), Options::default());
    let entry: file::Postgres = table.read(options.keys())?;
    let schema = entry.schema.as_deref().unwrap_or("penstock").trim().to_owned();
    let is_plain = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_';
    if !(1..=63).contains(&schema.len()) || !schema.bytes().all(is_plain) {
        return table.refuse(
            "schema",
            format!("{schema:?} cannot be the schema's name"),
            "use 1 to 63 lower-case letters, digits and underscores",
        );
    }
    if !table.source.has_servers {
        return Ok(Arc::new(Database::new(None, options, None)));
    }
    let address = Address::parse(&entry.url, &|name| std::env::var(name).ok());
    let mut address = address.or_else(|[problem, fix]| {
        table.refuse("url", format!("`url` cannot be used: {problem}"), fix)
    })?;
    if let Some(file) = entry.password_file {
        table.read_file("password_file", &file)?;
        address.password_file = Some(table.source.resolve(file));
    }
    let tables = (!options.read_only).then(|| Tables { schema, group: group.to_owned() });
    Ok(Arc::new(Database::new(Some(address), options, tables)))
}

pub fn check(config: &ProcessorConfig, table: &Table<'_>) -> Result<(), ConfigError> {
    if config.grants.database.as_ref().is_none_or(|database| database.options.read_only) {
        return Ok(());
    }
    let copies = |key: &str| {
        let problem = format!(
            "at least once, the topics of `{key}` can hold two copies of a record, and both would write"
        );
        table.refuse(key, problem, format!("set `delivery = \"exactly-once\"`, or remove `{key}`"))
    };
    if config.options.broadcast {
        let problem = "under `broadcast` every host handles every record, so each would write";
        table.refuse("broadcast", problem, "remove it, or set `postgres.read_only = true`")
    } else if !config.is_exactly_once() && !config.flow.retry_tiers.is_empty() {
        copies("retry_topics")
    } else if !config.is_exactly_once()
        && config.flow.quota.as_ref().is_some_and(|quota| quota.shaping.is_some())
    {
        copies("key_quota.shaping_topic")
    } else {
        Ok(())
    }
}
