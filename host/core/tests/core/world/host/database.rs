//! A host's dealings with the database.

use super::Host;
use crate::world::{Act, Outside};

impl Host {
    pub(super) fn database_acts(&self, outside: &Outside) -> impl Iterator<Item = Act> {
        let (database, client) = (&outside.database, &self.database);
        let own = (0..database.open.len()).filter(|&at| database.open[at].host == Some(self.index));
        let steps = own
            .enumerate()
            .filter(|&(_, at)| database.can_step(at))
            .map(|(place, _)| Act::Write(place));
        let can_raise =
            client.raises.front().is_some_and(|it| database.can_raise(it.partition.partition));
        let has_answer = !client.fenced.is_empty() || !client.results.is_empty();
        steps
            .chain(can_raise.then_some(Act::RaiseFence))
            .chain(has_answer.then_some(Act::HearDatabase))
    }

    pub(super) fn use_database(&mut self, act: Act, outside: &mut Outside) {
        let (database, client) = (&mut outside.database, &mut self.database);
        match act {
            Act::Write(place) | Act::FailWrite(place, _) => {
                let own = (0..database.open.len())
                    .filter(|&at| database.open[at].host == Some(self.index))
                    .nth(place);
                client.results.extend(own.and_then(|index| outside.step_write(index, act)));
            }
            Act::RaiseFence => {
                let question = client.raises.pop_front().unwrap();
                let answer = database.raise(question.partition.partition, outside.now);
                client.fenced.push_back((question, answer));
            }
            _ => match client.results.pop_front() {
                Some((id, result)) => self.core.handle_written(id, result),
                None => client
                    .fenced
                    .pop_front()
                    .into_iter()
                    .for_each(|(question, answer)| self.core.handle_fenced(&question, answer)),
            },
        }
    }

    pub(super) fn send_writes(&mut self, outside: &mut Outside) {
        while let Some(write) =
            self.core.poll_write(&mut |output, _| self.writer.forecast(output, outside.now))
        {
            let ownerships =
                write.parts.iter().map(|part| self.owned[&part.epoch].ownership).collect();
            if outside.verbose {
                println!(
                    "  {:?}",
                    Vec::from_iter(write.parts.iter().map(|it| (
                        it.partition,
                        it.number,
                        it.tidy,
                        Vec::from_iter(it.records.iter().map(|it| (it.offset, it.is_ack)))
                    )))
                );
            }
            outside.database.begin(self.index, write, ownerships, outside.now);
        }
    }
}
