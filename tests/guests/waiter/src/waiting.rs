//! Does what a value of the form `verb argument` says, as the other languages' guests do.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use penstock_sdk::{Error, OrFail, Outcome, Output, Record, Result, http, sleep, timeout};

type Token = Shared<BoxFuture<'static, &'static str>>;

thread_local! {
    static BEGUN: Cell<u32> = const { Cell::new(0) };
    static ENDED: Cell<u32> = const { Cell::new(0) };
    static TOKENS: RefCell<HashMap<String, Token>> = RefCell::default();
}

pub async fn follow(record: Record) -> Result<Outcome> {
    let ended_before = ENDED.get();
    BEGUN.set(BEGUN.get() + 1);
    let text = act(&record, ended_before).await;
    ENDED.set(ENDED.get() + 1);
    let output = Output::to(std::env::var("OUTPUT").or_reject()?).key(record.key_text()?);
    Ok(Outcome::ack().output(output.value(format!("{} {}", record.attempt, text?))))
}

async fn act(record: &Record, ended_before: u32) -> Result<String> {
    let (verb, argument) = record.text()?.split_once(' ').unwrap_or((record.text()?, ""));
    let millis = || argument.parse().map(Duration::from_millis).or_reject();
    let text = match verb {
        // A call that is cancelled must not get as far as this panic.
        "get" => return Ok(http::get(argument).await.expect("a response").status.to_string()),
        "sleep" => sleep(millis()?).map(|()| "slept").await,
        "compute" => compute(millis()?),
        "spin" | "trap" if record.attempt > 1 => {
            sleep(Duration::from_millis(200)).await;
            return Ok((BEGUN.get() - ended_before - 1).to_string());
        }
        "spin" => http::get(argument).await.map(|_| compute(Duration::MAX))?,
        "trap" => http::get(argument).await.map(|_| std::process::abort())?,
        "hog" => http::get(argument).await.map(|_| hog())?,
        "block" => {
            std::thread::sleep(Duration::from_millis(10));
            "blocked"
        }
        "block-http" => http::get(argument).send().map(|_| "blocked")?,
        "token" => token(argument).await,
        "token-briefly" => {
            timeout(Duration::from_millis(100), token(argument)).await.unwrap_or("gave up")
        }
        other => return Err(Error::reject(format!("no such verb: {other}"))),
    };
    Ok(text.to_owned())
}

fn compute(span: Duration) -> &'static str {
    let began = Instant::now();
    while began.elapsed() < span {}
    "computed"
}

fn hog() -> ! {
    loop {
        std::mem::forget(black_box(vec![1u8; 1 << 20]));
    }
}

fn token(url: &str) -> Token {
    let fetch = || {
        let request = http::get(url).into_future();
        request.map(|response| if response.is_ok() { "got" } else { "error" }).boxed().shared()
    };
    TOKENS.with_borrow_mut(|tokens| tokens.entry(url.to_owned()).or_insert_with(fetch).clone())
}
