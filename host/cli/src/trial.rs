//! The configuration that `dev` and `test` run: the user's processor or a default one, made fit for trying.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use penstock_config::{Config, GroupProtocol, Place, TopicSet};
use penstock_core::{Backoff, Flow, OnFailure, OnOutOfRange, Position, Topic};
use penstock_kafka::Protocol;
use penstock_postgres::Database;
use penstock_runtime::Loader;

/// Which handler to try, and how.
#[derive(Args, Clone, Default)]
pub struct Trial {
    /// The compiled handler [default: the one in the configuration]
    pub handler: Option<PathBuf>,
    /// Take the processor's settings from this file [default: penstock.toml, without HANDLER]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Which processor, if the configuration has several
    #[arg(short, long, value_name = "NAME")]
    processor: Option<String>,
    /// The topic that the records appear to come from
    #[arg(long, value_name = "NAME")]
    pub topic: Option<String>,
    /// Add to the handler's environment
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

impl Trial {
    /// With no handler, `penstock.toml` decides.
    pub fn of(handler: Option<PathBuf>) -> Self {
        Self { handler, ..Self::default() }
    }
}

/// For a configuration from which no client is ever made.
pub const NO_BROKER: &str = "localhost:9092";
const DEFAULT_CONFIG: &str = r#"
    kafka.brokers = "localhost:9092"
    processors.dev = { topics = ["input"], group = "dev", handler = "", max_attempts = 3 }
"#;
const BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(50), max: Duration::from_millis(200) };

/// Returns the configuration, with one processor, and the topic to feed.
pub fn configure(options: &Trial, broker: &str) -> Result<(Config, String)> {
    let mut config = base(options, broker)?;
    let names: Vec<String> =
        config.processors.iter().map(|processor| processor.name.clone()).collect();
    config
        .processors
        .retain(|processor| options.processor.as_ref().is_none_or(|name| *name == processor.name));
    let [processor] = config.processors.as_mut_slice() else {
        bail!("choose one processor with --processor: {}", names.join(", "));
    };
    if let Some(handler) = &options.handler {
        processor.handler.clone_from(handler);
        processor.handler_place = Place { file: "the command line".into(), line: None };
    }
    let topic = options.topic.clone().or_else(|| processor.topics.names.first().cloned());
    let topic = topic.context("the processor reads only patterns; name a topic with --topic")?;
    ensure!(Topic::is_valid_name(&topic), "--topic takes {}", Topic::NAME_RULE);

    processor.topics = TopicSet::default();
    processor.topics.names.insert(topic.clone());
    processor.connection.brokers = vec![broker.to_owned()];
    let properties = [
        ("session.timeout.ms", "30000"),
        ("fetch.wait.max.ms", "10"),
        ("linger.ms", "0"),
        ("allow.auto.create.topics", "true"),
    ];
    processor.connection.properties =
        BTreeMap::from(properties.map(|(name, value)| (name.into(), value.into())));
    processor.protocol = GroupProtocol::Kafka(Protocol::Consumer);
    processor.options.broadcast = false;
    processor.is_on_embedded_broker = true;
    processor.flow = Flow { blocklist: processor.flow.blocklist.take(), ..Flow::default() };
    processor.options.start_from = Position::Earliest;
    processor.options.on_offset_out_of_range = OnOutOfRange(None);
    processor.options.pixy_acks = false;
    processor.options.commit_interval = Duration::from_millis(10);
    // Nobody wants to wait for real backoffs here, nor for a blocked record to be freed.
    processor.backoff = BACKOFF;
    if processor.options.max_attempts == 0 {
        processor.options.max_attempts = 10;
    }
    if processor.on_failure == OnFailure::Block {
        let topic = processor.dead_letter_topic.get_or_insert_with(|| "dead-letters".to_owned());
        processor.on_failure = OnFailure::DeadLetter { topic: topic.clone() };
    }
    processor.grants.env.retain(|(name, _)| options.env.iter().all(|(other, _)| other != name));
    processor.grants.env.extend(options.env.iter().cloned());
    Ok((config, topic))
}

fn base(options: &Trial, broker: &str) -> Result<Config> {
    let default_file = Path::new("penstock.toml");
    match (&options.config, &options.handler) {
        (Some(file), _) => Ok(Config::load_for(file, broker)?),
        (None, None) if default_file.exists() => Ok(Config::load_for(default_file, broker)?),
        (None, None) => bail!("give a handler file, or a configuration with --config"),
        (None, Some(_)) => {
            let mut config = Config::parse(default_file, DEFAULT_CONFIG, &|_| None)?;
            let grants = &mut config.processors[0].grants;
            (grants.outputs, grants.database) =
                (None, Some(Database::new(None, Default::default(), None).into()));
            Ok(config)
        }
    }
}

pub fn loader(config: &Config) -> Result<Loader> {
    Ok(Loader::for_command(config, |processor| {
        eprintln!("Compiling {} to machine code, once", processor.handler.display());
    })?)
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
