//! What operators' commands ask. Unlike a processor, they wait for the registry.

use std::time::{Duration, Instant};

use penstock_core::Record;

use super::{Codec, Trouble};
use crate::registry::{Miss, Pick};

const PATIENCE: Duration = Duration::from_secs(5);

impl Codec {
    /// As [`decode`](Self::decode). `began` is when the command first asked, since one that reads many
    /// records must not wait anew for each.
    pub async fn decode_patiently(
        &self,
        topic: &str,
        record: &Record,
        began: Instant,
    ) -> Result<Option<Record>, String> {
        loop {
            match self.decode(topic, record) {
                Err(Trouble::Waits(_)) if began.elapsed() < PATIENCE => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                other => return other.map_err(Trouble::into_text),
            }
        }
    }

    /// Whether the registry answers, and has the schemas of these outputs. It registers nothing.
    pub async fn survey<'a>(
        &'a self,
        outputs: impl Iterator<Item = &'a String>,
    ) -> Vec<Result<String, String>> {
        let Some(api) = self.registry.as_ref().map(|registry| registry.api()) else {
            return Vec::new();
        };
        if let Err(miss) = api.answers().await {
            return vec![Err(miss.text().to_owned())];
        }
        let mut findings =
            vec![Ok(format!("the schema registry at {} answers", api.endpoint.origin()))];
        for place in outputs.flat_map(|topic| self.places(topic)) {
            let Ok((subject, pick)) = place.schema(None) else { continue };
            findings.push(match (api.by_subject(&subject, place.part.version).await, pick) {
                (Ok(_) | Err(Miss::Unknown(_)), Pick::Register(_)) => {
                    Ok(format!("subject {subject} gets its schema from its file"))
                }
                (Err(Miss::Unknown(text)), _) => {
                    Err(format!("{text}; register its schema, or set `register = true`"))
                }
                (Err(miss), _) => Err(miss.text().to_owned()),
                (Ok(found), _) => match &place.part.type_name {
                    Some(name) if found.schema.named(name).is_none() => {
                        Err(format!("subject {subject} has no type {name}"))
                    }
                    _ => Ok(format!(
                        "subject {subject} is written in version {}, which is schema {}",
                        found.version, found.id
                    )),
                },
            });
        }
        findings
    }
}
