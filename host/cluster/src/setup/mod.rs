//! `penstock setup`: the topics and the rights that a configuration needs.

mod acls;
mod needs;

use std::collections::BTreeMap;

use penstock_config::{Config, ProcessorConfig};
use penstock_fleet::FleetTopic;
use penstock_kafka::{Code, Lookup, NewTopic, Tool};
use serde::Serialize;

pub use self::acls::{Acl, acls};
use self::needs::{Need, Shape};
use crate::{Error, topics};

pub struct Request {
    pub applies: bool,
    /// For new sources and outputs.
    pub partitions: Option<i32>,
    pub replicas: Option<i32>,
}

#[derive(Serialize)]
pub struct TopicPlan {
    pub topic: String,
    pub role: &'static str,
    /// `exists`, `missing`, `created` or `failed`.
    pub state: &'static str,
    pub partitions: i32,
    /// Those that it is created with.
    pub settings: BTreeMap<String, String>,
    /// What is wrong with a topic that exists, or why it was not created. Each has its fix.
    pub problems: Vec<String>,
}

/// A topic that exists is never changed. Each is looked at with the login of a processor that needs it.
pub fn topics(config: &Config, request: &Request) -> Result<Vec<TopicPlan>, Error> {
    let processors = &config.processors;
    let lookup =
        |config: &ProcessorConfig| Ok(Tool::new(&config.connection, &config.group)?.lookup);
    let lookups: Vec<Lookup> = processors.iter().map(lookup).collect::<Result<_, Error>>()?;
    let (mut sources, mut shapes) = (Vec::new(), BTreeMap::new());
    for (config, lookup) in processors.iter().zip(&lookups) {
        let names = topics::sources(config, lookup)?;
        for name in names.iter().chain(config.named_outputs()) {
            shapes.extend(shape_of(lookup, name)?.map(|shape| (name.clone(), shape)));
        }
        sources.push(names);
    }
    let mut plans = Vec::new();
    let mut needs = needs::all(processors, &sources, shapes, request.partitions);
    needs.extend(
        config.fleet.iter().flat_map(|fleet| FleetTopic::both(&fleet.name)).map(Need::from),
    );
    for need in needs {
        let lookup = &lookups[need.processor];
        let mut plan = TopicPlan {
            topic: need.name.clone(),
            role: need.role,
            state: "missing",
            partitions: need.partitions,
            settings: need.settings(),
            problems: Vec::new(),
        };
        if let Some(shape) = shape_of(lookup, &need.name)? {
            (plan.state, plan.partitions, plan.problems) =
                ("exists", shape.partitions, need.problems(&shape));
            plan.settings.clear();
        } else if request.applies {
            plan.problems.extend(create(lookup, &need, request.replicas).err());
            plan.state = if plan.problems.is_empty() { "created" } else { "failed" };
        }
        plans.push(plan);
    }
    Ok(plans)
}

/// `None` if it does not exist.
fn shape_of(lookup: &Lookup, topic: &str) -> Result<Option<Shape>, Error> {
    let Some(info) = topics::find(lookup, topic)? else { return Ok(None) };
    let settings = lookup
        .topic_settings(topic)
        .map_err(|error| Error::UnreadableTopic(topic.to_owned(), error))?;
    Ok(Some(Shape::of(info.partitions, &settings)))
}

fn create(lookup: &Lookup, need: &Need, replicas: Option<i32>) -> Result<(), String> {
    let settings = need.settings();
    let settings = &Vec::from_iter(settings.iter().map(|(name, value)| (&**name, &**value)));
    let new = NewTopic {
        name: &need.name,
        partitions: need.partitions,
        replicas: replicas.unwrap_or(-1),
        settings,
        is_dry_run: false,
    };
    lookup.create_topic(&new).map_err(|error| match error.code {
        Code::TopicAuthorizationFailed => {
            "cannot be created; use a login with Create on it".to_owned()
        }
        _ => format!("cannot be created: {error}"),
    })?;
    topics::await_leader(lookup, &need.name);
    Ok(())
}
