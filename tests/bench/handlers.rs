//! What a handler's language and its HTTP calls cost, each beside the best that can be done natively.

use std::path::PathBuf;

use penstock_tests::project::Project;

use crate::contender::{Contender, Kind};
use crate::topics::{KEYS, Keys, PARTITIONS};
use crate::{Bench, Size};

impl Bench {
    pub fn http(&self) {
        if self.wants("http") {
            let kinds = [Kind::Penstock, Kind::Baseline, Kind::BareHyper];
            self.compare("http, 1,000 calls of 50 ms", "http", self.launch(&kinds));
        }
    }

    pub fn languages(&self) {
        let natives = [("python", Kind::NativePython), ("js", Kind::NativeNode)];
        for (language, native) in natives.into_iter().filter(|_| self.size != Size::Tiny) {
            let names = ["parse", "wait", "http"].map(|work| (format!("{language}, {work}"), work));
            let mut built = None;
            for (name, work) in names.into_iter().filter(|(name, _)| self.wants(name)) {
                let (_, handler) = built.get_or_insert_with(|| build(language));
                let mut contenders = self.launch(&[Kind::Penstock]);
                contenders.iter_mut().for_each(|host| host.handler = Some(handler.clone()));
                // Calls that each hold an interpreter would not fit, so the baseline only parses.
                for mut old in
                    self.launch(&[Kind::Baseline]).into_iter().filter(|_| work == "parse")
                {
                    old.handler = Some(old.guest(&format!("workloads_{language}")));
                    contenders.push(old);
                }
                contenders.extend(self.launch(&[native]));
                self.compare(&name, work, contenders);
            }
        }
    }

    fn compare(&self, name: &str, work: &'static str, contenders: Vec<Contender>) {
        let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, self.records);
        self.race(name, (&topic, self.records), work, contenders);
    }
}

pub fn build(language: &str) -> (Project, PathBuf) {
    let project = Project::copy_of(&format!("tests/guests/workloads-{language}"));
    project.succeed("build");
    let handler = project.handler();
    (project, handler)
}
