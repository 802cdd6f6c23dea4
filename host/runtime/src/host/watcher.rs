//! Notices when the configuration or a file that it names changes. It compares what the paths lead to
//! now, which also covers a swapped symlink and needs no right to write.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use penstock_config::{Config, ConfigError};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::Host;

const INTERVAL: Duration = Duration::from_millis(500);
/// For this many looks a file must stay as it is.
const REST: u32 = 2;

/// The device, the inode, the size, and when the inode last changed.
type Stamp = Option<(u64, u64, u64, i64, i64)>;

pub struct Watcher {
    path: PathBuf,
    data_dir: Option<PathBuf>,
    /// Each as it was before it was last read.
    files: Vec<(PathBuf, Stamp)>,
    /// Half a configuration can be a valid one, so this tells whether its writer has closed it.
    writes: Option<OwnedFd>,
    being_written: Option<i32>,
}

impl Watcher {
    /// `data_dir` takes the place of the file's.
    pub fn new(path: PathBuf, data_dir: Option<PathBuf>) -> Self {
        let writes = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self { files: vec![(path.clone(), None)], path, data_dir, writes, being_written: None }
    }

    pub fn load(&mut self) -> Result<Config, ConfigError> {
        self.is_being_written();
        self.files.iter_mut().for_each(|(path, old)| *old = stamp(path));
        let mut config = Config::load(&self.path)?;
        let before: BTreeMap<_, _> = self.files.drain(1..).collect();
        let handlers = config.processors.iter().map(|processor| &processor.handler);
        let stamped = |path: &PathBuf| {
            (path.clone(), before.get(path).copied().unwrap_or_else(|| stamp(path)))
        };
        self.files
            .extend(BTreeSet::from_iter(handlers.chain(&config.files)).into_iter().map(stamped));
        config.data_dir = self.data_dir.clone().unwrap_or(config.data_dir);
        Ok(config)
    }

    /// Each message on the channel asks for a reload at once.
    pub fn start(mut self, host: Arc<Host>) -> io::Result<mpsc::Sender<()>> {
        let (sender, requests) = mpsc::channel();
        thread::Builder::new().name("watcher".into()).spawn(move || {
            let (mut seen, mut rested) = (Vec::new(), 0);
            loop {
                let asked = match requests.recv_timeout(INTERVAL) {
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                    received => received.is_ok(),
                };
                host.retire_failed_canaries_alone();
                let now: Vec<Stamp> = self.files.iter().map(|(path, _)| stamp(path)).collect();
                rested =
                    if self.is_being_written() || now != seen { 0 } else { REST.min(rested + 1) };
                let changed = self.files.iter().map(|file| &file.1).ne(&now);
                seen = now;
                if asked
                    || (changed && rested == REST && host.state.lock().config.options.auto_reload)
                {
                    match host.reload(self.load()) {
                        Ok(()) => tracing::info!("reloaded"),
                        Err(error) => tracing::error!("the old settings stay: {error}"),
                    }
                }
            }
        })?;
        Ok(sender)
    }

    fn is_being_written(&mut self) -> bool {
        let Some(writes) = &self.writes else { return false };
        let watch =
            inotify::add_watch(writes, &self.path, WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE);
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut events = inotify::Reader::new(writes, &mut buffer);
        while let Ok(event) = events.next() {
            self.being_written = event.events().contains(ReadFlags::MODIFY).then(|| event.wd());
        }
        watch.is_ok_and(|watch| self.being_written == Some(watch))
    }
}

fn stamp(path: &Path) -> Stamp {
    let data = path.metadata().ok()?;
    Some((data.dev(), data.ino(), data.len(), data.ctime(), data.ctime_nsec()))
}
