//! Where the letters are asked for: of Kafka, by the configuration, or of a running host.

use anyhow::{Result, bail};
use penstock_api::letters::{Counts, Letter, Place, Progress, Redrive, Summary, Window};
use penstock_api::operations::{COUNTS, LETTER, LETTERS, Operation, REDRIVE};
use penstock_cluster::{dead_letters, redrive};
use penstock_config::ProcessorConfig;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use crate::cluster::report;
use crate::options::Target;
use crate::remote::{Access, Client};

pub enum Source {
    Kafka(Box<ProcessorConfig>),
    Host(Box<Client>),
}

impl Source {
    pub fn of(target: &Target, access: &Access) -> Result<Self> {
        Ok(match access.prefers_a_host(target) {
            true => Self::Host(Box::new(access.connect_to_one(target)?)),
            false => Self::Kafka(Box::new(report::one_processor(target)?)),
        })
    }

    pub fn list(&self, window: &Window) -> Result<Vec<Summary>> {
        self.get(LETTERS, dead_letters::list, window)
    }

    pub fn count(&self, window: &Window) -> Result<Counts> {
        self.get(COUNTS, dead_letters::count, window)
    }

    pub fn show(&self, place: &Place) -> Result<Letter> {
        self.get(LETTER, dead_letters::show, place)
    }

    pub fn redrive(
        &self,
        mut request: Redrive,
        mut report: impl FnMut(&Progress),
    ) -> Result<Progress> {
        let host = match self {
            Self::Kafka(config) => return Ok(redrive::redrive(config, &request, report)?),
            Self::Host(host) => host,
        };
        // A host takes so many letters in one request.
        let (limit, mut total) = (request.window.limit, None::<Progress>);
        request.start = Some(Place::default());
        loop {
            let mut part = match (Handle::current().block_on(host.post(&REDRIVE, &request)), &total)
            {
                (Err(refusal), Some(sent)) => {
                    bail!("after at least {} letter(s): {refusal}", sent.redriven)
                }
                (part, _) => part?,
            };
            if let Some(Progress { redriven, done_before, foreign, refused, .. }) = total {
                (part.redriven, part.foreign) = (part.redriven + redriven, part.foreign + foreign);
                part.done_before = done_before;
                part.refused.splice(..0, refused);
            }
            if part.next.is_none() || Some(part.redriven) == limit {
                return Ok(part);
            }
            report(&part);
            (request.start, request.window.limit) = (part.next, limit.map(|it| it - part.redriven));
            (request.window.since, request.window.until) =
                (part.since.clone(), Some(part.until.clone()));
            total = Some(part);
        }
    }

    fn get<In: Serialize, Out: DeserializeOwned>(
        &self,
        operation: Operation<In, Out>,
        directly: fn(&ProcessorConfig, &In) -> Result<Out, penstock_cluster::Error>,
        input: &In,
    ) -> Result<Out> {
        match self {
            Self::Kafka(config) => Ok(directly(config, input)?),
            Self::Host(host) => Handle::current().block_on(async {
                Ok(host.get(&host.processor().await?.name, operation, input).await?)
            }),
        }
    }
}
