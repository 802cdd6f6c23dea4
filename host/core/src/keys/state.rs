//! How records get their keys' cells, and what their calls do to them.

use super::{Context, Keys};
use crate::ids::RecordId;
use crate::outbox::Outbox;
use crate::{CallState, Cell, Changes, Key, TimerCall};

impl Keys {
    /// See [`Cells::next_read`](super::cells::Cells::next_read).
    pub fn next_read(&mut self, allowance: usize) -> Option<(Vec<Key>, usize)> {
        self.cells.next_read(allowance)
    }

    pub fn cells_read(&mut self, cells: Vec<Cell>, cx: &mut Context<'_>) {
        self.cells.loaded(cells).into_iter().for_each(|lane| self.advance(lane, cx));
    }

    /// A record that has just been admitted gets its key's cell, which is read if it is not in memory.
    pub(super) fn give_cell(&mut self, id: RecordId, cx: &Context<'_>) {
        let entry = &mut self.queues[id];
        if let Some(key) = entry.record.key().filter(|key| key.len() <= Cell::MAX_KEY_BYTES) {
            entry.cell = Some(self.cells.join(cx.flow.hash(key), key, entry.lane));
            // It is a timer's dead letter that was redriven.
            entry.flags.is_timer = TimerCall::is_for(&entry.record, &cx.settings.group);
        }
    }

    /// Makes room for the keys that wait for their cells, if any do.
    pub fn unload_cells(&mut self, cx: &mut Context<'_>) {
        if self.cells.is_short(cx.cell_bytes) {
            for id in self.cells.ids().collect::<Vec<_>>() {
                if self.cells.unload(id) {
                    self.advance(self.cells[id].lane, cx);
                }
            }
        }
    }

    /// The same, for one record's cell. Its lane has to be advanced afterwards.
    pub(super) fn unload_cell(&mut self, id: RecordId, cx: &Context<'_>) {
        if let Some(cell) = self.queues[id].cell.filter(|_| self.cells.is_short(cx.cell_bytes)) {
            self.cells.unload(cell);
        }
    }

    /// Whether its cell is in memory and with no worker, if it has one.
    pub(super) fn has_cell_ready(&self, id: RecordId) -> bool {
        let slot = self.queues[id].cell.map(|cell| &self.cells[cell]);
        slot.is_none_or(|slot| slot.current().is_some() && !slot.is_lent)
    }

    pub(super) fn lend_cell(&mut self, id: RecordId, cx: &Context<'_>) -> Option<CallState> {
        let entry = &self.queues[id];
        self.cells[entry.cell?].is_lent = true;
        let terms = (&cx.settings.state?, cx.agenda.now.millis());
        Some(CallState::new(self.cell_as_called(id), &entry.record, terms, entry.flags.is_timer))
    }

    /// The cell after this record's ack, if that changes it. A timer is gone with its ack.
    pub(super) fn changed_cell(
        &mut self,
        id: RecordId,
        changes: Option<Box<Changes>>,
        cx: &Context<'_>,
    ) -> Option<Cell> {
        if changes.is_none() && !self.queues[id].is_wake_up() {
            return None;
        }
        let (cell, now) = (self.cell_as_called(id), cx.agenda.now);
        // The clock keeps a number from coming up again once its cell, or this ownership, is gone.
        let next_number = || {
            self.last_timer_number = now.0.max(self.last_timer_number + 1);
            self.last_timer_number
        };
        let changed = changes.map(|changes| changes.applied_to(&cell, now.millis(), next_number));
        Some(changed.unwrap_or(cell))
    }

    /// The key's next record sees this at once, and the changelog gets it with this record's cut.
    pub(super) fn change_cell(&mut self, id: RecordId, cell: Cell, cx: &mut Context<'_>) {
        let entry = &self.queues[id];
        let slot = entry.cell.expect("only a record with a cell changes one");
        // While a change is pending, the committed cell stays in memory too.
        let replaced = self.cells[slot].current().map_or(0, Cell::size);
        let cost =
            2 * (cell.size() + self.cells[slot].key.len()) + replaced + Changes::BOOKKEEPING_BYTES;
        let is_first = cx.outbox.change_of(id).is_none();
        let at = (entry.record.offset, entry.lane, entry.unfinished());
        cx.outbox.hold_change(id, at, (cell.clone(), cost), cx.outgoing);
        self.cells.set(slot, cell, is_first);
    }

    /// Drops a record's sends, and undoes its change. Later changes must have been undone already.
    pub(super) fn drop_sends(&mut self, id: RecordId, cx: &mut Context<'_>) {
        if let Some(slot) = self.queues[id].cell.filter(|_| cx.outbox.change_of(id).is_some()) {
            let mut earlier =
                self.queues.lane_before(id).filter(|&id| self.queues[id].cell == Some(slot));
            let last_change = earlier.find_map(|id| cx.outbox.change_of(id).cloned());
            drop(earlier);
            self.cells.undo(slot, last_change);
        }
        cx.outbox.take(id, cx.outgoing);
    }

    /// Each key's last change among these records, which are in their lanes' order.
    pub fn last_changes(&self, records: &[RecordId], outbox: &Outbox) -> Vec<(Key, Cell)> {
        let (mut seen, mut changes) = (hashbrown::HashSet::new(), Vec::new());
        for &id in records.iter().rev() {
            if let Some((slot, cell)) = self.queues[id].cell.zip(outbox.change_of(id))
                && seen.insert(slot)
            {
                changes.push((self.cells[slot].key.clone(), cell.clone()));
            }
        }
        changes
    }

    /// A timer's call does not see that timer.
    fn cell_as_called(&self, id: RecordId) -> Cell {
        let current = self.queues[id].cell.and_then(|slot| self.cells[slot].current());
        let current = current.expect("its cell is loaded");
        match self.timer_number(id) {
            Some(number) => current.with_timer(number, |_| None),
            None => current.clone(),
        }
    }
}
