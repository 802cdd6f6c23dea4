//! Results as tables or as JSON. Whatever a record or a host says is escaped on its way to the terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use penstock_core::text::printable;
use serde::Serialize;

const CELL_BYTES: usize = 300;

pub struct Table(Vec<Vec<String>>);

impl Table {
    /// `headings` has spaces between them.
    pub fn new(headings: &str) -> Self {
        Self(vec![headings.split(' ').map(str::to_owned).collect()])
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        let escaped = |cell: &&dyn Display| printable(cell.to_string().as_bytes(), CELL_BYTES);
        self.0.push(cells.iter().map(escaped).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    /// Prints `otherwise` if there are no rows.
    pub fn print(&self, otherwise: &str) {
        if self.is_empty() {
            return print(otherwise);
        }
        let width =
            |column: usize| self.0.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.0[0].len()).map(width).collect();
        for row in &self.0 {
            let line: String =
                row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect();
            print(line.trim_end());
        }
    }
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// For a line that holds text from elsewhere.
pub fn print_escaped(line: impl Display) {
    print(printable(line.to_string().as_bytes(), 1 << 20));
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(harmless_json(&serde_json::to_string_pretty(value)?));
    Ok(())
}

/// JSON leaves some characters alone that a terminal acts on, so this escapes those too.
pub fn harmless_json(json: &str) -> String {
    let mut text = String::new();
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                text += &format!("\\u{:04x}", u32::from(c))
            }
            _ => text.push(c),
        }
    }
    text
}

/// A cell for a value that may be missing.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub fn age(millis: u64) -> String {
    humantime::format_duration(Duration::from_secs(millis / 1000)).to_string()
}
