//! What reaches the broker, and in which order.

use penstock_core::*;

use super::super::Log;
use super::{Id, Judge, Ownership};

impl Judge {
    /// From the moment that its copy for a private topic is sent, a record needs no further call.
    pub fn launched(&mut self, at: Ownership, output: &Output, logs: &[Log]) {
        let Some(id @ (_, offset)) = copy_of(output, logs) else { return };
        self.abandoned.insert(id);
        let tenure = self.tenure(at);
        tenure.settled.insert(offset);
        let failed = tenure.attempts.get(&offset).copied();
        let carried =
            (output.topic == "retry").then(|| number(output, "penstock.origin.attempts") as u32);
        demand!(
            self,
            carried.is_none() || carried == failed,
            "attempts: {offset} moved with {carried:?}, not {failed:?}"
        );
    }

    pub fn cut_taken(&mut self, at: Ownership, outputs: &[Output], logs: &[Log]) {
        let is_own =
            |output: &&Output| copy_of(output, logs).is_some_and(|id| id.0 == at.partition);
        outputs.iter().filter(is_own).for_each(|output| self.launched(at, output, logs));
    }

    pub fn landed(&mut self, output: &Output, logs: &[Log]) {
        self.given_up.extend(copy_of(output, logs));
        if let Some(id) =
            copy_of(output, logs).filter(|id| output.topic == "dead" && logs[id.0].cuts == 0)
        {
            self.check_letter_agrees(id);
        }
        if output.topic != "out" {
            return;
        }
        let id @ (partition, offset) =
            (output.partition.unwrap() as usize, output.timestamp_ms.unwrap());
        let (log, index) = (&logs[partition], output.value.as_ref().unwrap()[0]);
        let Some(item) = log.find(offset, output.key.as_ref().map(|cuts| cuts[0].into())) else {
            return;
        };
        self.check_output_agrees(id, output);
        // The outputs that the broker takes, of a record that has not been given up on.
        let owes = |earlier: &super::Item, before: u8| {
            let id = (partition, earlier.record.offset);
            let valid =
                before.min(earlier.script.outputs.saturating_sub(earlier.script.bad_output.into()));
            // A record that runs again may be replaced by a newer one.
            let reran = self.serials[&partition] > 1 || self.may_rewind;
            let is_replaced = self.compacts(log) && reran && id.1 != offset;
            !self.abandoned.contains(&id)
                && !is_replaced
                && self.acked.get(&id).is_some_and(|left| left.range(..valid).next().is_some())
        };
        let mut earlier = log.items.iter().take_while(|earlier| earlier.record.offset < offset);
        let jumped = owes(item, index)
            || earlier.any(|earlier| {
                self.ordered(log, &earlier.record, &item.record) && owes(earlier, u8::MAX)
            });
        demand!(
            self,
            !jumped,
            "order: an output of {partition}/{offset} overtook its key's earlier one"
        );
        self.acked.get_mut(&id).unwrap().remove(&index);
    }
}

/// Which record a dead letter or a copy in a private topic stands for, if the log still holds it.
pub(super) fn copy_of(output: &Output, logs: &[Log]) -> Option<Id> {
    let (prefix, timestamp) = match output.topic.as_str() {
        "dead" => ("__dlq.errors", "penstock.timestamp"),
        "retry" | "shaping" => ("penstock.origin", "penstock.origin.timestamp"),
        _ => return None,
    };
    let partition = number(output, &format!("{prefix}.partition")) as usize;
    let offset = number(output, &format!("{prefix}.offset"));
    logs[partition].find(offset, Some(number(output, timestamp))).map(|_| (partition, offset))
}

pub(super) fn number(output: &Output, name: &str) -> i64 {
    let header = output.headers.iter().rfind(|header| header.name == name.as_bytes()).unwrap();
    str::from_utf8(header.value.as_ref().unwrap()).unwrap().parse().unwrap()
}
