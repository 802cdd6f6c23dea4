//! A host's producer. As the real one does, it returns every batched send behind one that failed.

use std::collections::VecDeque;

use penstock_core::{Output, Produce, ProduceError, SendId};

use super::{Act, Outside};

pub type Answer = (SendId, Result<(), ProduceError>);

#[derive(Clone, Debug, Default)]
pub struct Producer {
    /// Each with whether it goes alone.
    pub sends: VecDeque<(SendId, Output, bool)>,
    pub answers: VecDeque<Answer>,
    /// A batch has failed, and the core has yet to hear all about it.
    stopped: bool,
}

impl Producer {
    pub fn send(
        &mut self,
        Produce { id, output, alone, .. }: Produce<'_>,
    ) -> Result<(), ProduceError> {
        self.stopped &= !self.answers.is_empty();
        if !alone && self.stopped {
            return Err(ProduceError::HandedBack);
        } else if !alone && output.cost() > 8000 {
            return Err(ProduceError::MustGoAlone);
        }
        self.sends.push_back((id, output.clone(), alone));
        Ok(())
    }

    pub fn deliver(&mut self, act: Act, outside: &mut Outside) {
        let Some((id, output, alone)) = self.sends.pop_front() else { return };
        let (refused, failed) =
            (ProduceError::Refused(String::new()), ProduceError::Failed(String::new()));
        let (lands, result) = match (act, &*output.topic) {
            (_, "bad") => (false, Err(refused)),
            (_, "absent") => (false, Err(failed)),
            (Act::FailSend(true), _) if !alone => (false, Err(refused)),
            (Act::FailSend(_), _) => (false, Err(failed)),
            (Act::LoseAnswer, _) => (true, Err(failed)),
            _ => (true, Ok(())),
        };
        if lands {
            outside.judge.landed(&output, &outside.logs);
        }
        let stops = result.is_err() && !alone;
        self.answers.push_back((id, result));
        if stops {
            self.stopped = true;
            let behind = self.sends.iter().filter(|(.., alone)| !alone);
            self.answers.extend(behind.map(|&(id, ..)| (id, Err(ProduceError::HandedBack))));
            self.sends.retain(|&(.., alone)| alone);
        }
    }

    pub fn purge(&mut self) -> Vec<Answer> {
        let purged = self.sends.drain(..).map(|(id, ..)| (id, Err(ProduceError::HandedBack)));
        self.answers.drain(..).chain(purged).collect()
    }
}
