//! The storage engine: how it is tuned, and the two ways to write to it. Each write is atomic.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fjall::compaction::Leveled;
use fjall::config::{
    BloomConstructionPolicy, CompressionPolicy, FilterPolicy, FilterPolicyEntry,
    PartitioningPolicy, PinningPolicy,
};
use fjall::{
    AbstractTree, CompressionType, Database, Keyspace, KeyspaceCreateOptions, PersistMode,
};

/// New tables wait in *runs* until a compaction merges them. With this many, bulk writes hold back.
const CROWDED_RUNS: usize = 16;
/// With this many, every write waits. At 30 the engine would halt a batch until a compaction comes.
const MAX_RUNS: usize = 24;

/// A key, and its new value if it is to have one.
pub type Change<'a> = (Vec<u8>, Option<&'a [u8]>);

pub struct Engine {
    database: Database,
    pub keys: Keyspace,
}

impl Engine {
    /// Of `cache` bytes, a quarter are for blocks that were read. Recent writes can take most of the rest:
    /// up to five memtables live at a time, each at twice the size that the engine counts.
    pub fn open(folder: &Path, cache: u64) -> fjall::Result<Self> {
        let database = Database::builder(folder)
            .cache_size(cache / 4)
            // One thread only flushes. With a single other, it would spin during every compaction.
            .worker_threads(3)
            .max_journaling_size(64 << 20)
            .open()?;
        let filters = [14.0, 10.0]
            .map(|bits| FilterPolicyEntry::Bloom(BloomConstructionPolicy::BitsPerKey(bits)));
        let keys = database.keyspace("cells", || {
            // Filters and indexes go through the cache in small parts, so memory does not grow with the keys.
            KeyspaceCreateOptions::default()
                .max_memtable_size((cache / 16).clamp(1 << 20, 64 << 20))
                .filter_policy(FilterPolicy::new(filters))
                .filter_block_pinning_policy(PinningPolicy::new([true, false]))
                .index_block_pinning_policy(PinningPolicy::new([true, false]))
                .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
                .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
                .data_block_compression_policy(CompressionPolicy::all(CompressionType::None))
                .compaction_strategy(compaction())
        })?;
        Ok(Self { database, keys })
    }

    pub fn write_batch<'a>(
        &self,
        changes: impl IntoIterator<Item = Change<'a>>,
    ) -> fjall::Result<()> {
        self.make_room()?;
        let mut batch = self.database.batch();
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(&self.keys, key, value),
                None => batch.remove(&self.keys, key),
            }
        }
        batch.commit()
    }

    /// Makes a file of them at once, which costs less for each key and waits for the disk. The keys must
    /// ascend, and one of them must never be deleted: the engine tells from its newest key on disk which
    /// of its journal's writes are outdated.
    pub fn write_table<'a>(
        &self,
        changes: impl IntoIterator<Item = Change<'a>>,
    ) -> fjall::Result<()> {
        self.make_room()?;
        let mut table = self.keys.start_ingestion()?;
        for (key, value) in changes {
            match value {
                Some(value) => table.write(key, value)?,
                None => table.write_tombstone(key)?,
            }
        }
        table.finish()
    }

    /// Whether a write that can wait should. With no compaction under way it should not, as it starts one.
    pub fn is_crowded(&self) -> fjall::Result<bool> {
        Ok(self.has_runs(CROWDED_RUNS)? && self.database.active_compactions() > 0)
    }

    /// With that many it fails if a worker has, whose compaction would never end.
    fn has_runs(&self, runs: usize) -> fjall::Result<bool> {
        let has_them = self.keys.tree.l0_run_count() >= runs;
        if has_them {
            self.database.persist(PersistMode::Buffer)?;
        }
        Ok(has_them)
    }

    /// The engine looks for a compaction only when a table is added, and finds none while one is under
    /// way. So runs that came meanwhile may be waiting for nothing, and are merged here.
    fn make_room(&self) -> fjall::Result<()> {
        while self.has_runs(MAX_RUNS)? {
            // With 0 it drops no old value. A later compaction does.
            self.keys.tree.compact(compaction(), 0)?;
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Its tables, and the latest writes.
    pub fn bytes(&self) -> u64 {
        self.keys.disk_space() + self.keys.tree.active_memtable().size()
    }
}

/// Small tables need little memory to be written, and merging eight at once rewrites less.
fn compaction() -> Arc<Leveled> {
    Arc::new(Leveled::default().with_table_target_size(8 << 20).with_l0_threshold(8))
}

/// The engine's own text for an error is a dump of it.
pub fn describe(error: &fjall::Error) -> String {
    match error {
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => {
            error.to_string()
        }
        fjall::Error::Poisoned => "a write has failed, as on a full disk".to_owned(),
        other => format!("it is damaged ({other:?})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tables overlap, so that each is a run of its own.
    fn write_table(engine: &Engine, keys: u32) {
        let key = |at: u32| (at * (u32::MAX / keys)).to_be_bytes().to_vec();
        engine.write_table((0..keys).map(|at| (key(at), Some(&b"value"[..])))).unwrap();
    }

    #[test]
    fn tables_that_come_during_a_long_compaction_do_not_halt_the_engine() {
        let folder = tempfile::tempdir().unwrap();
        let engine = Engine::open(folder.path(), 1 << 20).unwrap();
        (0..9).for_each(|more| write_table(&engine, 40_000 + more));
        for _ in 0..60 {
            write_table(&engine, 2);
            assert!(engine.keys.tree.l0_run_count() < 30, "a batch would now wait, maybe for ever");
        }
        engine.write_batch([(vec![1], None)]).unwrap();
    }
}
