//! Payments through the ledger of the guest `sql`, judged from Kafka and the tables alone.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::Postgres;
use crate::traffic::Traffic;
use crate::{Cluster, HostSetup, PATIENCE, Scenario, guest, sleep_ms};

const SCHEMA: &str =
    "create table accounts (id text primary key, balance bigint check (balance >= 0));
create table entries (number bigserial, account text, line text);
create table totals as select generate_series(0, 6) id, 0::bigint cents;";

pub struct Ledger {
    pub db: Postgres,
    /// It then has state too, and so timers.
    is_exactly_once: bool,
}

#[derive(Debug, Default)]
pub struct Books {
    pub payments: usize,
    pub declined: usize,
    pub fees: usize,
    /// Outputs that came again, the same as before.
    pub repeats: usize,
    pub faults: Vec<String>,
}

/// By account, in order.
type Lines = BTreeMap<String, Vec<String>>;

impl Ledger {
    pub fn open(cluster: &Cluster, is_exactly_once: bool) -> Self {
        Self { db: Postgres::new(cluster, SCHEMA), is_exactly_once }
    }

    pub fn host(&self, s: &Scenario, name: &str) -> HostSetup {
        (s.host_with_dead_letters(name).set("handler", guest("sql").to_str()))
            .set("postgres.url", self.db.url())
            .set("env.LEDGER", &*s.audit)
            .set("state", self.is_exactly_once)
            .set("env.FEES", self.is_exactly_once.then_some("yes"))
    }

    /// From here on the database keeps no receipts, as if the host had no such guard.
    pub fn take_the_guard_out(&self) {
        self.db.sql("create or replace function penstock.add_receipts(text, text, text, integer, bigint, bigint, bytea, bigint, bigint) returns void language sql as ''");
    }

    pub fn traffic(&self, s: &Scenario, per_second: u32) -> Traffic {
        s.traffic(per_second, |index| {
            // Not by the index alone, or a key would get only some kinds.
            let mut rng = fastrand::Rng::with_seed(index.into());
            let steps = [
                ("take", 3),
                ("quiet", 2),
                ("sleep", 11),
                ("fee", 7),
                ("retry", 67),
                ("reject", 199),
                ("force", 199),
            ];
            Vec::from_iter(
                steps.into_iter().filter(|&(_, one_in)| rng.u8(..one_in) == 0).map(|step| step.0),
            )
            .join(";")
        })
    }

    /// Once no more payments come: waits until they are all committed, and the timers have had their time.
    pub fn close(&self, s: &Scenario) -> Books {
        s.checker().await_commits();
        let began = Instant::now();
        loop {
            let books = self.inspect(s);
            if !books.faults.iter().any(|fault| fault.starts_with("the fee"))
                || began.elapsed() > PATIENCE / 4
            {
                return books;
            }
            sleep_ms(500);
        }
    }

    fn inspect(&self, s: &Scenario) -> Books {
        let text =
            |bytes: Option<Vec<u8>>| String::from_utf8(bytes.expect("a field")).expect("text");
        let (mut books, mut sent, mut letters) = (Books::default(), Lines::new(), Vec::new());
        [&s.audit, &s.dead_letters].into_iter().for_each(|topic| s.kafka.await_transactions(topic));
        s.kafka
            .scan(&s.audit, |line| sent.entry(text(line.key)).or_default().push(text(line.value)));
        s.kafka.scan(&s.dead_letters, |letter| letters.push(text(letter.value)));
        let (mut stored, mut payments) = (Lines::new(), Lines::new());
        for (account, line) in self
            .db
            .sql("select account, line from entries order by number")
            .lines()
            .filter_map(|row| row.split_once('|'))
        {
            stored.entry(account.to_owned()).or_default().push(line.to_owned());
        }
        s.kafka.scan(&s.topic, |it| {
            payments
                .entry(format!("{}/{}", it.partition, text(it.key)))
                .or_default()
                .push(text(it.value))
        });

        let (mut balances, mut rejected, mut total) = (BTreeSet::new(), Vec::new(), 0);
        for (account, payments) in payments {
            let mut due = Due::default();
            payments
                .iter()
                .for_each(|payment| due.add(payment, self.is_exactly_once, &mut rejected));
            let (stored, sent) = (
                stored.remove(&account).unwrap_or_default(),
                sent.remove(&account).unwrap_or_default(),
            );
            books.take(&account, &due, stored, sent);
            balances.extend(
                due.lines
                    .iter()
                    .any(|line| line.starts_with("booked"))
                    .then(|| format!("{account}|{}", due.balance)),
            );
            (books.payments, total) = (books.payments + payments.len(), total + due.balance);
        }
        let found = BTreeSet::from_iter(self.db.sql("table accounts").lines().map(str::to_owned));
        books.faults.extend(
            found
                .symmetric_difference(&balances)
                .map(|balance| format!("the balance {balance} is wrong or missing")),
        );
        let totals = self.db.sql("select sum(cents) from totals");
        books.faults.extend(
            (totals != total.to_string())
                .then(|| format!("the totals are {totals}, and not {total}")),
        );
        let distinct = BTreeSet::from_iter(letters.iter().cloned());
        books.repeats += letters.len() - distinct.len();
        books.faults.extend(
            distinct
                .symmetric_difference(&BTreeSet::from_iter(rejected))
                .map(|letter| format!("the dead letter {letter} is wrong or missing")),
        );
        books.faults.extend(
            (self.is_exactly_once && books.repeats > 0).then(|| "outputs have repeated".to_owned()),
        );
        books
    }
}

/// What one account's payments have to lead to.
#[derive(Default)]
struct Due {
    balance: i64,
    lines: Vec<String>,
    fees: BTreeSet<String>,
}

impl Due {
    fn add(&mut self, payment: &str, has_fees: bool, rejected: &mut Vec<String>) {
        let (steps, number) = payment[1..].split_once('|').expect("a payment");
        let (has, number) = (
            |word| steps.split(';').any(|step| step == word),
            number.parse::<i64>().expect("a number"),
        );
        let cents = if has("take") { -3 * number } else { number };
        if !has("force") && self.balance + cents < 0 {
            self.lines.extend((!has("quiet")).then(|| format!("declined {number}")));
        } else if has("force") || has("reject") {
            rejected.push(payment.to_owned());
        } else {
            self.balance += cents;
            self.lines.push(format!("booked {number} {}", self.balance));
            self.fees.extend((has_fees && has("fee")).then(|| format!("fee {number}")));
        }
    }
}

impl Books {
    fn take(&mut self, account: &str, due: &Due, stored: Vec<String>, mut sent: Vec<String>) {
        let (count, mut seen) = (sent.len(), BTreeSet::new());
        sent.retain(|line| seen.insert(line.clone()));
        self.repeats += count - sent.len();
        self.declined += due.lines.iter().filter(|line| line.starts_with("declined")).count();
        self.fees += due.fees.len();
        let without_calls =
            sent.iter().map(|line| line.split(" #").next().unwrap_or_default().to_owned());
        let (mut fees, lines): (Vec<_>, Vec<_>) =
            without_calls.partition(|line| line.starts_with("fee"));
        fees.sort();
        sent.retain(|line| !line.starts_with("declined"));
        for (what, got, expected) in [
            ("the outputs", &lines, &due.lines),
            ("the fees", &fees, &Vec::from_iter(due.fees.iter().cloned())),
            ("the entries", &stored, &sent),
        ] {
            let first =
                (0..got.len().max(expected.len())).find(|&at| got.get(at) != expected.get(at));
            self.faults.extend(first.map(|at| {
                format!(
                    "{what} of {account} have {:?} where {:?} belongs",
                    got.get(at),
                    expected.get(at)
                )
            }));
        }
    }

    pub fn balance(&self) -> bool {
        self.faults.is_empty() && self.declined > 0
    }

    pub fn summary(&self) -> String {
        let Self { payments, declined, fees, repeats, faults } = self;
        let examples: String = faults.iter().take(4).map(|fault| format!("\n  {fault}")).collect();
        format!(
            "{payments} payments, {declined} declined aloud, {fees} timers, {repeats} outputs repeated alike; {} faults{examples}",
            faults.len()
        )
    }
}
