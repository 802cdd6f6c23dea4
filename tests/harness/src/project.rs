//! A handler project in a temporary folder outside the checkout, as its author would have it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{binary, root, scratch};

pub struct Project {
    pub dir: PathBuf,
    home: TempDir,
}

/// How a command ended, with both of its streams.
pub struct Ran {
    pub ok: bool,
    pub said: String,
}

impl Project {
    /// The folder does not exist yet.
    pub fn named(name: &str) -> Self {
        let home = TempDir::new().expect("a folder");
        Self { dir: home.path().join(name), home }
    }

    pub fn new(language: &str) -> Self {
        let project = Self::named("My Handler");
        let mut command = Command::new(binary());
        assert!(
            command
                .arg("new")
                .arg(&project.dir)
                .args(["--lang", language])
                .output()
                .expect("it runs")
                .status
                .success()
        );
        project
    }

    /// A copy of this folder of the checkout.
    pub fn copy_of(folder: &str) -> Self {
        let project = Self::named("copy");
        project.overlay(folder);
        project
    }

    pub fn overlay(&self, folder: &str) {
        copy(&root().join(folder), &self.dir);
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(&self.dir)
            .and_then(|()| fs::write(self.dir.join(file), text))
            .expect("a file");
    }

    #[track_caller]
    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.dir.join(file)).expect("a file");
        assert!(text.contains(from), "no {from:?} in {file}");
        self.write(file, &text.replace(from, to));
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(binary());
        command
            .args(words.split_whitespace())
            .current_dir(&self.dir)
            // So that the Rust SDK's dependencies are compiled once.
            .env("CARGO_TARGET_DIR", scratch("projects"))
            .env("XDG_CACHE_HOME", self.cache_home())
            // Or pip would keep its cache there too, and fetch everything for each project.
            .env("PIP_CACHE_DIR", scratch("pip"));
        command
    }

    #[track_caller]
    pub fn succeed(&self, words: &str) -> String {
        run(&mut self.command(words)).success()
    }

    pub fn handler(&self) -> PathBuf {
        self.dir.join("handler.wasm")
    }

    /// Under this, the project's commands cache what they compile.
    pub fn cache_home(&self) -> &Path {
        self.home.path()
    }
}

impl Ran {
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.ok, "{}", self.said);
        self.said
    }

    #[track_caller]
    pub fn assert_failed(&self, texts: &[&str]) {
        assert!(
            !self.ok && texts.iter().all(|text| self.said.contains(text)),
            "not {texts:?}:\n{}",
            self.said
        );
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().expect("it runs");
    Ran {
        ok: output.status.success(),
        said: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).expect("a folder");
    for entry in fs::read_dir(from).expect("a folder").flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if !path.is_dir() {
            fs::copy(path, to.join(name)).expect("a copy");
        } else if ![".penstock", "node_modules", "target"].iter().any(|built| name == *built) {
            copy(&path, &to.join(name));
        }
    }
}
