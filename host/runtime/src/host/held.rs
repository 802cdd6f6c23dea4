//! Records that hold partitions up, what operators do about them, and what handlers have logged. In a
//! fleet, each covers the other hosts too.

use penstock_api::Refusal;
use penstock_api::held::{Affected, HeldPartition, Selection, Treatment};
use penstock_api::logbook::LogEntry;
use penstock_core::Remedy;
use penstock_core::text::printable;
use penstock_fleet::Caller;
use penstock_sandbox::RecentLines;

use super::{Host, Slot};

impl Host {
    pub fn held(&self, slot: &Slot) -> Result<Vec<HeldPartition>, Refusal> {
        let Some(fleet) = self.fleet.get() else { return slot.held() };
        let mut all = [slot.held_if_running()?, fleet.held_by_others(slot.handle.name())].concat();
        all.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        Ok(all)
    }

    pub fn treat(
        &self,
        slot: &Slot,
        (treatment, selection): (Treatment, Selection),
        caller: &Caller,
    ) -> Result<Affected, Refusal> {
        check(treatment, &selection)?;
        let affected = match self.fleet.get() {
            Some(fleet) => fleet.treat(slot, treatment, &selection)?,
            None => (slot.treat(treatment, selection.clone())?)
                .map(|records| Affected { records, ..Affected::default() }),
        };
        let affected = affected.ok_or_else(|| {
            let problem =
                "the partition has changed hands since it was listed, so nothing was done";
            Refusal::conflict(problem, "look at its records again")
        })?;
        if affected.records > 0 || !affected.unanswered.is_empty() {
            self.note(slot, caller, &describe(treatment, &selection, &affected));
        }
        Ok(affected)
    }

    pub fn logs(&self, slot: &Slot) -> Vec<LogEntry> {
        let mut all = slot.logs();
        all.extend(
            self.fleet.get().into_iter().flat_map(|it| it.logs_of_others(slot.handle.name())),
        );
        all.sort_by(|a, b| a.at.cmp(&b.at));
        all.split_off(all.len().saturating_sub(RecentLines::KEPT))
    }
}

/// Each of these is about this host alone.
impl Slot {
    /// Typed records are shown as JSON, if their schemas are known.
    fn held(&self) -> Result<Vec<HeldPartition>, Refusal> {
        let (mut partitions, running) = (self.handle.held()?, self.running().ok());
        let Some(codec) = running.as_ref().and_then(|running| running.setup.pool.codec()) else {
            return Ok(partitions);
        };
        for HeldPartition { topic, records, .. } in &mut partitions {
            for held in records {
                let Some(record) = held.record.take() else { continue };
                let topic = record.origin.as_ref().map_or(&**topic, |origin| &origin.topic.name);
                if let Ok(Some(decoded)) = codec.decode(topic, &record) {
                    [held.key, held.value] =
                        [decoded.key(), decoded.value()].map(|json| Some(printable(json?, 200)));
                }
            }
        }
        Ok(partitions)
    }

    pub(super) fn held_if_running(&self) -> Result<Vec<HeldPartition>, Refusal> {
        if self.is_running() { self.held() } else { Ok(Vec::new()) }
    }

    pub(super) fn treat_if_running(
        &self,
        treatment: Treatment,
        selection: Selection,
    ) -> Result<Option<usize>, Refusal> {
        let nothing = selection.ownership.is_none().then_some(0);
        if self.is_running() { self.treat(treatment, selection) } else { Ok(nothing) }
    }

    /// Returns how many records it applied to, or none if the ownership that it names is not this host's.
    fn treat(&self, treatment: Treatment, selection: Selection) -> Result<Option<usize>, Refusal> {
        let (remedy, action) = match (treatment, self.config().dead_letter_topic) {
            (Treatment::Retry, _) => (Remedy::Retry, "retry"),
            (Treatment::Skip, _) => (Remedy::Skip, "skip"),
            (Treatment::DeadLetter, Some(topic)) => (Remedy::DeadLetter { topic }, "dead-letter"),
            (Treatment::DeadLetter, None) => {
                return Err(Refusal::conflict(
                    "this processor has no dead-letter topic",
                    "add `dead_letter_topic`, with `on_failure = \"block\"` to go on blocking",
                ));
            }
        };
        let chosen = serde_json::to_string(&selection).expect("plain data");
        let records = self.handle.remedy(remedy, selection)?;
        if let Some(records) = records {
            let processor = self.handle.name();
            tracing::info!(processor, action, records, chosen, "an operator acted on held records");
        }
        Ok(records)
    }

    pub(super) fn logs(&self) -> Vec<LogEntry> {
        let (host, lines) =
            (self.config().connection.host_id, self.telemetry.recent_lines.lock().clone());
        Vec::from_iter(lines.0.into_iter().map(|line| LogEntry {
            host: host.clone(),
            at: humantime::format_rfc3339_millis(line.at).to_string(),
            level: line.level.as_str().to_lowercase(),
            record: line.record,
            message: line.text,
        }))
    }

    fn is_running(&self) -> bool {
        self.running().is_ok() && !self.handle.has_ended()
    }
}

fn check(treatment: Treatment, selection: &Selection) -> Result<(), Refusal> {
    let located = selection.topic.is_some() && selection.partition.is_some();
    if selection.all != selection.offsets.is_empty() || !(selection.all || located) {
        let fix = "give a topic, a partition and offsets, or else ask for all";
        Err(Refusal::invalid("the request does not say which records", fix))
    } else if selection.behind.is_some() && selection.offsets.len() != 1 {
        Err(Refusal::invalid(
            "`behind` goes with the record that holds its key up",
            "give one offset",
        ))
    } else if selection.behind.is_some() && treatment == Treatment::Retry {
        Err(Refusal::invalid("the records behind it have not been tried yet", "leave out `behind`"))
    } else {
        Ok(())
    }
}

fn describe(treatment: Treatment, selection: &Selection, affected: &Affected) -> String {
    let done = match treatment {
        Treatment::Retry => "retried",
        Treatment::DeadLetter => "dead-lettered",
        Treatment::Skip => "skipped",
    };
    let mut text = format!("{done} {} record(s)", affected.records);
    text.extend(selection.topic.iter().map(|topic| format!(" of {topic}")));
    text.extend(selection.partition.map(|partition| format!(" in partition {partition}")));
    if !affected.unanswered.is_empty() {
        text += &format!(", with no answer from {}", affected.unanswered.join(", "));
    }
    let offsets = Vec::from_iter(selection.offsets.iter().map(i64::to_string)).join(", ");
    match selection.behind {
        _ if selection.all => text + ": all that were blocked",
        Some(_) => format!("{text}: offset {offsets}, and later ones of its key"),
        None => format!("{text}: offset {offsets}"),
    }
}
