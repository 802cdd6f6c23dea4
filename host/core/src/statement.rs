//! A handler's SQL, with its parameters.

use crate::text::printable;

const QUERIES: [&str; 4] = ["select", "with", "values", "table"];
const CHANGES: [&str; 4] = ["insert", "update", "delete", "merge"];

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Statement {
    pub sql: String,
    /// A JSON list, as `docs/turns.md` lays it out.
    pub params: String,
    /// Any other count of rows undoes the record's statements, and rejects it.
    pub expect_rows: Option<u32>,
}

impl Statement {
    /// In one outcome, and likewise the queries of one call.
    pub const MAX_COUNT: usize = 1000;
    pub const MAX_SQL_BYTES: usize = 1 << 20;

    /// What it counts against `buffer_memory`: our copy, and the one on its way out.
    pub(crate) fn cost(&self) -> usize {
        2 * (self.sql.len() + self.params.len()) + 128
    }

    /// Whether it is an `insert`, `update`, `delete` or `merge`.
    pub fn is_change(&self) -> bool {
        self.begins_with(&CHANGES)
    }

    /// The error says why it may not be sent. Any other command could end or change the transaction,
    /// which other records share.
    pub fn check(&self, is_query: bool) -> Result<(), String> {
        let may_run = self.begins_with(&QUERIES)
            || (!is_query && (self.is_change() || self.begins_with(&["call"])));
        let word = || printable(self.first_word().as_bytes(), 40);
        if self.sql.len() > Self::MAX_SQL_BYTES {
            Err("the SQL is longer than 1 MiB; pass values as parameters".to_owned())
        } else if self.sql.contains('\0') {
            Err("the SQL has a NUL; pass values as parameters".to_owned())
        } else if may_run && self.params.contains(|c| !"[ ]".contains(c)) && !self.sql.contains('$')
        {
            Err("the SQL has parameters and no $1; write $1, $2 and so on, not ?, %s or :name"
                .to_owned())
        } else if may_run {
            Ok(())
        } else if is_query {
            Err(format!(
                "a query begins with select, with, values or table, and not with \"{}\"; write through `execute`",
                word()
            ))
        } else {
            Err(format!(
                "a statement begins with insert, update, delete, merge, call, select, with, values or table, and not with \"{}\"; the host begins and commits, and changes to tables belong in a migration",
                word()
            ))
        }
    }

    fn begins_with(&self, words: &[&str]) -> bool {
        let first = self.first_word();
        words.iter().any(|word| word.eq_ignore_ascii_case(first))
    }

    /// Past spaces, parentheses and comments, as the server reads those.
    fn first_word(&self) -> &str {
        let (mut rest, mut depth) = (self.sql.as_bytes(), 0_usize);
        loop {
            rest = match rest {
                [b'/', b'*', after @ ..] => {
                    depth += 1;
                    after
                }
                [b'*', b'/', after @ ..] if depth > 0 => {
                    depth -= 1;
                    after
                }
                [_, after @ ..] if depth > 0 => after,
                [b'-', b'-', ..] => {
                    &rest[rest.iter().position(|c| b"\n\r".contains(c)).unwrap_or(rest.len())..]
                }
                [first, after @ ..] if first.is_ascii_whitespace() || *first == b'(' => after,
                _ => break,
            };
        }
        let rest = &self.sql[self.sql.len() - rest.len()..];
        rest.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_')
            .next()
            .unwrap_or(rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_run(sql: &str) -> [bool; 2] {
        let statement = Statement { sql: sql.to_owned(), ..Statement::default() };
        [true, false].map(|is_query| statement.check(is_query).is_ok())
    }

    #[test]
    fn only_queries_and_changes_of_rows_may_run() {
        for sql in [
            "SELECT 1",
            "\n  -- why\r((select 1))",
            "/* a /* é */ b */with x as (select 1) table x",
        ] {
            assert_eq!(may_run(sql), [true, true], "{sql}");
        }
        for sql in ["Insert into t default values", "/**/delete from t", "call p()"] {
            assert_eq!(may_run(sql), [false, true], "{sql}");
        }
        for sql in [
            "",
            "commit",
            "; select 1",
            "/* /* */ select */ end",
            "--select\nset a = 1",
            "-- a\rcommit --\nselect",
            "/* select",
            "selected",
            "select '\0'",
        ] {
            assert_eq!(may_run(sql), [false, false], "{sql}");
        }
    }
}
