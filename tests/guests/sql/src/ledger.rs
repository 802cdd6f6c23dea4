//! A balance for each key, by statements that must not run twice. Outputs go to `LEDGER`.
//!
//! A payment is `steps|cents`, with `;` between the steps:
//!
//! - `take` withdraws, and is declined for lack of funds. With `quiet` it then has no output either.
//! - `force` withdraws more than any account has, which the table's constraint refuses.
//! - `fee` sets a timer, if `FEES` is set. `sleep`, `retry` and `reject` do what they say.

use std::env::var;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use penstock_sdk::{Error, OrFail, Outcome, Output, Record, Result, Timer, sleep};

pub async fn book(record: &Record, payment: &str) -> Result<Outcome> {
    let (steps, number) = payment.split_once('|').ok_or_else(|| Error::reject("no cents"))?;
    let (has, number) =
        (|word| steps.split(';').any(|step| step == word), number.parse::<i64>().or_reject()?);
    let (account, db) = (format!("{}/{}", record.partition, record.key_text()?), &record.db);
    let rows = db.query("select balance from accounts where id = $1", &[&account]).await?;
    let before = rows.first().map_or(Ok(0), |row| row.get::<i64>("balance"))?;
    let cents = if has("force") {
        i64::MIN / 2
    } else if has("take") {
        -3 * number
    } else {
        number
    };
    if has("sleep") {
        sleep(Duration::from_millis(number as u64 % 100)).await;
    }
    if has("take") && !has("force") && before + cents < 0 {
        return if has("quiet") {
            Ok(Outcome::ack())
        } else {
            say(&account, format!("declined {number}"))
        };
    }
    let call = new_call();
    db.execute("insert into accounts values ($1, 0) on conflict do nothing", &[&account])?;
    db.execute("update accounts set balance = balance + $1 where id = $2", &[&cents, &account])?
        .expect_rows(1);
    db.execute(
        "insert into entries (account, line) values ($1, $2)",
        &[&account, &format!("booked {number} {} {call}", before + cents)],
    )?;
    // Keys share these rows.
    db.execute("update totals set cents = cents + $1 where id = $2", &[&cents, &(number % 7)])?;
    if has("reject") {
        return Err(Error::reject("asked"));
    } else if has("retry") && record.attempt == 1 {
        return Err(Error::retry("asked"));
    } else if has("fee") && var("FEES").is_ok() {
        record.timers.set_after(number.to_string(), Duration::from_millis(number as u64 % 3000))?;
    }
    say(&account, format!("booked {number} {} {call}", before + cents))
}

pub async fn on_timer(timer: Timer) -> Result<Outcome> {
    let (account, line) = (
        format!("{}/{}", timer.partition, timer.key_text()?),
        format!("fee {} {}", timer.name, new_call()),
    );
    timer.db.execute("insert into entries (account, line) values ($1, $2)", &[&account, &line])?;
    say(&account, line)
}

/// No two calls answer alike, so an output shows which one it is from.
fn new_call() -> String {
    format!("#{:x}", RandomState::new().hash_one(0))
}

fn say(account: &str, line: String) -> Result<Outcome> {
    Ok(Outcome::ack().output(Output::to(var("LEDGER").or_reject()?).key(account).value(line)))
}
