//! The file's text, and errors that point into it. No error quotes a line: it may hold a secret.

use std::cell::RefCell;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use penstock_core::text::{lookalike_in, printable};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Place {
    pub file: PathBuf,
    pub line: Option<usize>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {problem}\n  fix: {fix}")]
pub struct ConfigError {
    pub place: Place,
    pub problem: String,
    pub fix: String,
}

impl Place {
    pub fn error(&self, problem: impl fmt::Display, fix: impl fmt::Display) -> ConfigError {
        let clean = |text: String| printable(text.as_bytes(), 1000);
        ConfigError {
            place: self.clone(),
            problem: clean(problem.to_string()),
            fix: clean(fix.to_string()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The file as text, whichever byte order mark an editor gave it.
pub fn read(path: &Path) -> Result<String, ConfigError> {
    let place = |line| Place { file: path.to_owned(), line };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| place(None).error(format!("cannot read it: {error}"), "check the path"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(place(None).error("it is larger than the limit of 1 MiB", "check the path"));
    }
    let (text, _, is_malformed) = UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.find(char::REPLACEMENT_CHARACTER).map(|at| line_at(text.as_bytes(), at));
        return Err(place(line).error("this is not UTF-8 text", "save the file as UTF-8"));
    }
    Ok(text.into_owned())
}

pub struct Source<'a> {
    pub path: &'a Path,
    text: &'a str,
    pub root: Spanned<DeTable<'a>>,
    /// False once they have been replaced.
    pub has_servers: bool,
    /// The other files that have been read for it.
    pub files: RefCell<Vec<PathBuf>>,
}

impl<'a> Source<'a> {
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self, ConfigError> {
        let root = DeTable::parse(text).map_err(|error| {
            let line = error.span().map(|span| line_at(text.as_bytes(), span.start));
            let place = Place { file: path.to_owned(), line };
            let faulty = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
            match lookalike_in(faulty) {
                Some((what, fix)) => place.error(format!("{}: {what}", error.message()), fix),
                None => place.error(
                    error.message(),
                    "correct the TOML; text, durations and sizes go in straight double quotes",
                ),
            }
        })?;
        Ok(Self { path, text, root, has_servers: true, files: RefCell::default() })
    }

    pub fn replace_servers(&mut self, broker: &str) {
        let text = |text: &str| Spanned::new(0..0, text.to_owned().into());
        self.has_servers = false;
        let root = self.root.get_mut();
        let mut kafka = DeTable::new();
        kafka
            .insert(text("brokers"), Spanned::new(0..0, DeValue::String(broker.to_owned().into())));
        root.insert(text("kafka"), Spanned::new(0..0, DeValue::Table(kafka)));
        root.remove("zookeeper");
        root.remove("schema_registry");
        root.remove("admin");
        root.remove("fleet");
        root.remove("tracing");
        if let Some(DeValue::Table(processors)) = root.get_mut("processors").map(Spanned::get_mut) {
            for (_, processor) in processors.iter_mut() {
                if let DeValue::Table(processor) = processor.get_mut() {
                    processor.remove("kafka_properties");
                    processor.remove("group_protocol");
                    if let Some(DeValue::Table(postgres)) =
                        processor.get_mut("postgres").map(Spanned::get_mut)
                    {
                        postgres
                            .insert(text("url"), Spanned::new(0..0, DeValue::String("".into())));
                        postgres.remove("password_file");
                    }
                }
            }
        }
    }

    pub fn deserialize<T: Deserialize<'a>>(&self) -> Result<T, ConfigError> {
        if let Some(byte) = list_of_tables(self.root.get_ref()) {
            return Err(self.place_at(Some(byte)).error(
                "this is a list of tables, which no key takes",
                "use single brackets, as in [kafka] and [processors.orders]",
            ));
        }
        let root = toml::de::Deserializer::from(self.root.clone());
        T::deserialize(root).map_err(|error| self.explain(&error, &[]))
    }

    /// `more_keys` are those that the table takes besides the ones that the error lists.
    pub fn explain(&self, error: &toml::de::Error, more_keys: &[&str]) -> ConfigError {
        let (problem, fix) = problem_and_fix(error.message(), more_keys);
        self.place_at(error.span().map(|span| span.start)).error(problem, fix)
    }

    pub fn value(&self, path: &[&str]) -> Option<&Spanned<DeValue<'a>>> {
        let (first, rest) = path.split_first()?;
        rest.iter()
            .try_fold(self.root.get_ref().get(*first)?, |value, key| value.get_ref().get(*key))
    }

    /// The line of the key at `path`, or of the closest table above it that the file has.
    pub fn place(&self, path: &[&str]) -> Place {
        let (mut table, mut at) = (Some(self.root.get_ref()), None);
        for name in path {
            let Some((key, value)) =
                table.and_then(|table| table.iter().find(|(key, _)| key.get_ref() == name))
            else {
                break;
            };
            at = Some(key.span().start);
            table = match value.get_ref() {
                DeValue::Table(inner) => Some(inner),
                _ => None,
            };
        }
        self.place_at(at)
    }

    pub fn place_at(&self, byte: Option<usize>) -> Place {
        Place {
            file: self.path.to_owned(),
            line: byte.map(|byte| line_at(self.text.as_bytes(), byte)),
        }
    }

    /// Reads a file that this one names. A host reloads when it changes.
    pub fn read_file(&self, path: &Path) -> Result<String, ConfigError> {
        self.files.borrow_mut().push(path.to_owned());
        read(path)
    }

    /// Paths are relative to the file.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }
}

/// Where the first one starts. Serde would read it as one table's values, and blame the first key.
fn list_of_tables(table: &DeTable<'_>) -> Option<usize> {
    table.values().find_map(|value| match value.get_ref() {
        DeValue::Table(inner) => list_of_tables(inner),
        DeValue::Array(items) => {
            items.iter().any(|item| item.get_ref().is_table()).then(|| value.span().start)
        }
        _ => None,
    })
}

fn line_at(text: &[u8], byte: usize) -> usize {
    1 + text.iter().take(byte).filter(|&&c| c == b'\n').count()
}

/// Splits a deserializer's message into the problem and its fix. Ours have a newline between them.
fn problem_and_fix(message: &str, more_keys: &[&str]) -> (String, String) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let name = quoted.next().unwrap_or_default();
    if message.starts_with("unknown field") {
        let known: Vec<&str> = quoted.chain(more_keys.iter().copied()).collect();
        let lower = name.to_lowercase().replace('-', "_");
        let likeness = |key: &&str| (strsim::jaro_winkler(&lower, key) * 1000.0) as u32;
        let fix = match known.iter().copied().max_by_key(likeness) {
            Some(nearest) if likeness(&nearest) >= 800 => format!("did you mean `{nearest}`?"),
            Some(nearest) => format!(
                "the nearest known key is `{nearest}`; this table takes {}",
                known.join(", ")
            ),
            None => "remove it".to_owned(),
        };
        (format!("unknown key `{name}`"), fix)
    } else if message.starts_with("missing field") {
        (format!("`{name}` is missing"), format!("add `{name}`, which has no default"))
    } else if let Some((problem, fix)) = message.rsplit_once('\n') {
        (problem.to_owned(), fix.to_owned())
    } else if let Some((_, expected)) = message.rsplit_once(", expected ") {
        ("this value has the wrong type".to_owned(), format!("give {expected}"))
    } else {
        (message.to_owned(), "correct the value".to_owned())
    }
}
