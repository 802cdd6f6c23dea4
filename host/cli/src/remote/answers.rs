//! Asking several hosts at once, and reporting what each of them said.

use anyhow::{Result, bail};
use futures_util::future::join_all;
use penstock_api::Refusal;
use serde::Serialize;
use serde_json::json;

use super::client::Client;
use crate::table::{self, Table};

pub struct Clients {
    pub all: Vec<Client>,
    pub json: bool,
}

/// One for each host, in the order in which they were named.
pub struct Answers<'a, T> {
    pub all: Vec<(&'a Client, Result<T, Refusal>)>,
    json: bool,
}

impl Clients {
    pub async fn ask<'a, T>(
        &'a self,
        ask: impl AsyncFn(&'a Client) -> Result<T, Refusal>,
    ) -> Answers<'a, T> {
        let results = join_all(self.all.iter().map(|client| ask(client))).await;
        Answers { all: self.all.iter().zip(results).collect(), json: self.json }
    }
}

impl<T: Serialize> Answers<'_, T> {
    pub fn successes(&self) -> impl Iterator<Item = &T> {
        self.all.iter().flat_map(|(_, result)| result)
    }

    pub fn any_failed(&self) -> bool {
        self.all.iter().any(|(_, result)| result.is_err())
    }

    /// Whether there is something to print, and no JSON was asked for.
    pub fn need_table(&self) -> bool {
        !self.json && self.successes().next().is_some()
    }

    /// Prints a line for each host, and then [concludes](Self::conclude).
    pub fn report(&self, describe: impl Fn(&T) -> String) -> Result<()> {
        if !self.json {
            let mut table = Table::new("ADMIN RESULT");
            for (client, result) in &self.all {
                let result = result.as_ref().map_or("failed".to_owned(), &describe);
                table.row(&[&client.address, &result]);
            }
            table.print("");
        }
        self.conclude()
    }

    /// Prints the JSON if that was asked for, and fails if any host did.
    pub fn conclude(&self) -> Result<()> {
        let (mut entries, mut faults) = (Vec::new(), Vec::new());
        for (Client { address, .. }, result) in &self.all {
            entries.push(match result {
                Ok(result) => json!({"admin": address, "result": result}),
                Err(refusal) => {
                    faults.push(format!("{address}: {refusal}"));
                    json!({"admin": address, "error": refusal.error, "fix": refusal.fix})
                }
            });
        }
        if self.json {
            table::print_json(&entries)?;
        }
        if !faults.is_empty() {
            bail!("{}", faults.join("\n"));
        }
        Ok(())
    }
}
