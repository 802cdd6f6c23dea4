//! Why a value does not fit its schema, and the limits on all values.

use std::fmt::{self, Display};

use penstock_core::text::printable;

/// Lists and objects within each other. The SDKs' readers of JSON take a little more.
pub const MAX_DEPTH: usize = 100;
/// One key or value as JSON, and likewise encoded.
pub const MAX_BYTES: usize = 32 << 20;

pub type Fit<T = ()> = Result<T, Misfit>;

/// It never quotes the value, which may be personal and would reach the log.
#[derive(Debug)]
pub struct Misfit(Box<Details>);

#[derive(Debug)]
struct Details {
    /// From the inside out.
    path: Vec<String>,
    /// Reads as the end of a sentence about the field.
    problem: String,
}

impl Misfit {
    #[cold]
    pub fn new(problem: impl Display) -> Self {
        Self(Box::new(Details { path: Vec::new(), problem: problem.to_string() }))
    }

    pub fn cut_off() -> Self {
        Self::new("is cut off")
    }

    pub fn in_field(mut self, name: &str) -> Self {
        self.0.path.push(format!(".{}", printable(name.as_bytes(), 100)));
        self
    }

    /// The keys of a map are values too.
    pub fn in_map(self) -> Self {
        self.in_field("*")
    }

    pub fn in_item(mut self, index: usize) -> Self {
        self.0.path.push(format!("[{index}]"));
        self
    }
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { path, problem } = &*self.0;
        let shown: String = path.iter().rev().take(16).map(String::as_str).collect();
        let more = if path.len() > 16 { "…" } else { "" };
        match path.is_empty() {
            true => write!(f, "it {problem}"),
            false => write!(f, "`{}{more}` {problem}", shown.strip_prefix('.').unwrap_or(&shown)),
        }
    }
}

/// The depth inside a list or an object.
pub fn deeper(depth: usize) -> Fit<usize> {
    (depth < MAX_DEPTH)
        .then_some(depth + 1)
        .ok_or_else(|| Misfit::new(format!("is nested more than {MAX_DEPTH} deep")))
}
