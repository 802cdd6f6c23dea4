use std::time::{Duration, Instant};

use penstock_api::status::HostStatus;

use crate::{Ask, Beat, Call, Flaw, Peers};

const NOW_MS: u64 = 1_800_000_000_000;

struct Listener {
    peers: Peers,
    start: Instant,
}

impl Listener {
    /// Its own run is `own`.
    fn new() -> Self {
        Self { peers: Peers::new("own".into()), start: Instant::now() }
    }

    fn at(&self, seconds: u64) -> Instant {
        self.start + Duration::from_secs(seconds)
    }

    fn hear(&mut self, seconds: u64, beat: Beat) -> Result<bool, Flaw> {
        self.peers.hear_beat(beat, false, (self.at(seconds), NOW_MS + 1000 * seconds))
    }

    fn listed(&self, seconds: u64) -> Vec<(&str, bool)> {
        let now = self.at(seconds);
        self.peers.listed(now).map(|it| (&*it.beat.status.run, it.is_live(now))).collect()
    }
}

fn beat(host: &str, run: &str, number: u64) -> Beat {
    let status =
        HostStatus { host: host.into(), run: run.into(), at_ms: NOW_MS, ..HostStatus::default() };
    Beat { number, status, ..Beat::default() }
}

#[test]
fn a_host_falls_silent_unless_it_has_left_or_restarted_and_no_replay_brings_it_back() {
    let mut it = Listener::new();
    for (host, run) in [("a", "a1"), ("b", "b1"), ("c", "c1")] {
        assert_eq!(it.hear(0, beat(host, run, 1)), Ok(true));
    }
    it.hear(1, Beat { is_last: true, ..beat("b", "b1", 2) }).unwrap();
    it.hear(5, beat("c", "c2", 1)).unwrap();
    assert_eq!(
        [it.hear(11, beat("a", "a1", 1)), it.hear(11, beat("b", "b1", 1))],
        [Err(Flaw::Old); 2]
    );
    assert_eq!(it.listed(11), [("a1", false), ("c2", true)]);
    assert_eq!(it.hear(700, beat("a", "a1", 1)), Err(Flaw::OutOfTime));
    assert_eq!(it.listed(700), []);
}

#[test]
fn a_host_that_hears_nothing_does_not_count_itself_as_silent() {
    let mut it = Listener::new();
    it.hear(0, beat("a", "a1", 1)).unwrap();
    it.hear(0, beat("me", "own", 1)).unwrap();
    let silent = it.peers.silent(it.at(11)).map(|peer| &*peer.beat.status.run);
    assert_eq!(Vec::from_iter(silent), ["a1"]);
}

#[test]
fn a_call_is_answered_once_and_only_soon_after_the_beat_that_it_names() {
    let mut it = Listener::new();
    let number = it.peers.send_beat(it.at(0));
    let mut hear = |seconds, id: &str, run: &str| {
        let call = Call {
            id: id.into(),
            targets: [(run.into(), number)].into(),
            processor: "p".into(),
            ask: Ask::Held,
        };
        it.peers.hear_call(&call, it.at(seconds))
    };
    assert_eq!([hear(1, "x", "other"), hear(1, "y", "own")], [Ok(false), Ok(true)]);
    assert_eq!(
        [hear(14, "y", "own"), hear(15, "z", "own"), hear(17, "y", "own")],
        [Err(Flaw::Old), Ok(false), Err(Flaw::Old)]
    );
}

#[test]
fn silence_counts_only_once_a_host_has_heard_itself_for_long() {
    let mut it = Listener::new();
    let mut round_trip = |sent, heard| {
        let number = it.peers.send_beat(it.at(sent));
        it.hear(heard, beat("me", "own", number)).unwrap();
        (it.peers.is_in_touch(it.at(heard)), it.peers.has_heard_all(it.at(heard)))
    };
    assert_eq!(
        [round_trip(0, 0), round_trip(6, 6), round_trip(12, 12)],
        [(true, false), (true, false), (true, true)]
    );
    assert_eq!([round_trip(14, 25), round_trip(26, 26)], [(false, false), (true, false)]);
}

#[test]
fn a_new_token_is_used_only_once_every_listed_host_has_it() {
    let (mut it, ids) = (Listener::new(), ["new".to_owned(), "old".to_owned()]);
    it.hear(0, Beat { keys: vec!["old".into()], ..beat("a", "a1", 1) }).unwrap();
    assert_eq!([5, 11, 600].map(|seconds| it.peers.common_key(&ids, it.at(seconds))), [1, 1, 0]);
}
