//! `dev --watch`, from a save to its verdicts.

use std::fs;
use std::process::Child;
use std::time::{Duration, Instant};

use penstock_tests::project::Project;
use penstock_tests::{sleep_ms, wait_until};

/// It compiles an interpreter twice, which takes minutes beside the other tests.
const FIRST_BUILD_PATIENCE: Duration = Duration::from_secs(900);
const REASON: &str = "\"the amount must be positive\"";

struct Watching<'a> {
    project: &'a Project,
    dev: Child,
}

impl Watching<'_> {
    fn printed(&self) -> String {
        fs::read_to_string(self.project.dir.with_file_name("printed")).unwrap()
    }

    /// Returns what was printed from the edit on.
    #[track_caller]
    fn edit(&self, (file, from, to): (&str, &str, &str), until: &str) -> String {
        let before = self.printed().len();
        self.project.edit(file, from, to);
        wait_until(until, || self.printed()[before..].contains(until));
        self.printed().split_off(before)
    }
}

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        let _ = self.dev.kill().and_then(|()| self.dev.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.printed());
        }
    }
}

fn watch(project: &Project) -> Watching<'_> {
    let file = fs::File::create(project.dir.with_file_name("printed")).unwrap();
    let mut command = project.command("dev --watch");
    let dev = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
    let (mut watching, began) = (Watching { project, dev }, Instant::now());
    while !watching.printed().contains("waiting for a change") {
        assert!(watching.dev.try_wait().unwrap().is_none(), "dev has ended");
        assert!(began.elapsed() < FIRST_BUILD_PATIENCE, "gave up waiting for the first run");
        sleep_ms(200);
    }
    watching
}

/// Leaves in `handler.wasm` what `dev --watch` builds.
pub fn build_draft(project: &Project) {
    project.write("records.jsonl", "");
    let printed = watch(project).printed();
    assert!(!printed.contains("error") && !printed.contains("full build"), "{printed}");
}

/// `project` is a new one, and `source` its handler.
pub fn switches_on_save_and_outlives_a_broken_build(project: &Project, source: &str) {
    let watching = watch(project);
    let good = fs::read(project.handler()).unwrap();
    let broken = watching.edit((source, REASON, "no such thing"), "the last good handler stays");
    assert!(broken.contains(source), "{broken}");
    assert!(fs::read(project.handler()).unwrap() == good);
    let fixed = (source, "no such thing", "\"second version\"");
    let round = watching.edit(fixed, "reject      key=o2  second version");
    // This is what makes the loop quick.
    assert!(!round.contains("machine code"), "{round}");
}
