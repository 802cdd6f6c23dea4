//! Asking other hosts, and answering them, through the status topic.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use penstock_api::{Refusal, RefusalKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Link, MAX_CONTENT_BYTES, STATUS, View};
use crate::seal::pack;
use crate::{Ask, Call, Peer};

#[derive(Deserialize, Serialize)]
pub(super) struct Reply {
    pub call: String,
    pub run: String,
    /// A refusal's own JSON leaves its kind out.
    result: Result<Value, (RefusalKind, Refusal)>,
}

/// Each host that was asked, with its answer if one came.
pub type Answers<T> = Vec<(Peer, Option<Result<T, Refusal>>)>;

impl Link {
    /// Asks the other live hosts that have the processor. It stops waiting for
    /// one that falls silent.
    pub fn call<T: DeserializeOwned>(
        &self,
        processor: &str,
        ask: Ask,
        patience: Duration,
    ) -> Result<Answers<T>, Refusal> {
        self.require_touch()?;
        let run = |peer: &Peer| peer.beat.status.run.clone();
        let has_it = |peer: &&Peer| peer.processor(processor).is_some();
        let asked =
            Vec::from_iter(self.view().peers.others(Instant::now()).filter(has_it).cloned());
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let targets = BTreeMap::from_iter(asked.iter().map(|peer| (run(peer), peer.beat.number)));
        let call = Call { id: crate::random_id(), targets, processor: processor.to_owned(), ask };
        self.view().replies.insert(call.id.clone(), BTreeMap::new());
        let sent = self.write(STATUS, &[(format!("call/{}", call.id), Some(&pack(&call)))]);
        let all_are_in = |view: &View| {
            let mut awaited = view.peers.live(Instant::now()).map(run);
            let is_open =
                |run| call.targets.contains_key(&run) && !view.replies[&call.id].contains_key(&run);
            (sent.is_err() || !awaited.any(is_open)).then_some(())
        };
        self.wait_for(patience, all_are_in);
        let mut replies = self.view().replies.remove(&call.id).unwrap_or_default();
        sent?;
        let answer = |peer: Peer| {
            let answer = replies.remove(&run(&peer)).map(Reply::read);
            (peer, answer)
        };
        Ok(asked.into_iter().map(answer).collect())
    }

    /// A failure shows in [`status`](Self::status).
    pub fn reply(&self, call: &Call, result: Result<Value, Refusal>) {
        let packed = |result: Result<Value, Refusal>| {
            let result = result.map_err(|refusal| (refusal.kind, refusal));
            pack(&Reply { call: call.id.clone(), run: self.run.clone(), result })
        };
        let mut content = packed(result);
        if content.len() > MAX_CONTENT_BYTES {
            let problem = "its answer is too large to pass through Kafka";
            content =
                packed(Err(Refusal::new(RefusalKind::TooLarge, problem, "ask that host itself")));
        }
        let _ = self.write(STATUS, &[(format!("reply/{}/{}", call.id, self.run), Some(&content))]);
    }
}

impl Reply {
    fn read<T: DeserializeOwned>(self) -> Result<T, Refusal> {
        let value = self.result.map_err(|(kind, it)| Refusal::new(kind, it.error, it.fix))?;
        serde_json::from_value(value).map_err(|_| {
            Refusal::unavailable("its answer is not understood", "give all hosts the same Penstock")
        })
    }
}
