use std::any::Any;
use std::hint::black_box;
use std::time::Duration;

use penstock_sdk::{Error, Outcome, Output, Record, Result, http};

use crate::{now_us, variable};

/// How the steps that sleep or make a request do so.
#[derive(Clone, Copy)]
pub enum Waits {
    Blocking,
    Awaiting,
}

impl Waits {
    async fn sleep(self, span: Duration) {
        match self {
            Self::Blocking => std::thread::sleep(span),
            Self::Awaiting => penstock_sdk::sleep(span).await,
        }
    }

    async fn send(self, request: http::Request) -> Result<http::Response> {
        match self {
            Self::Blocking => request.send(),
            Self::Awaiting => request.await,
        }
    }
}

pub async fn follow(script: &str, record: &Record, waits: Waits) -> Outcome {
    let mut outcome = Outcome::ack();
    let (mut held, mut requests) = (Vec::new(), Vec::new());
    for step in script.split(';').filter(|step| !step.is_empty()) {
        // `host:step` applies on that host alone.
        let step = match step.split_once(':') {
            Some((host, step)) if host == variable("HOST") => step,
            Some(_) => continue,
            None => step,
        };
        let (name, argument) = step.split_once('=').unwrap_or((step, ""));
        let number = || argument.parse::<u64>().expect("a number");
        let millis = || Duration::from_millis(number());
        let early = || now_us() < number() * 1000;
        let verdict = |error: Error| Outcome::from(error).verdict;
        match name {
            "say" => println!("{argument} {}/{}", record.partition, record.offset),
            "stamp" => println!("stamp {}", now_us()),
            "sleep" => waits.sleep(millis()).await,
            "hang" => waits.sleep(Duration::from_secs(1 << 30)).await,
            "sleep_until" => {
                waits.sleep(millis().saturating_sub(Duration::from_micros(now_us()))).await
            }
            "retry" if u64::from(record.attempt) <= number() => {
                outcome.verdict = verdict(Error::retry("not yet"))
            }
            "retry_until" if early() => outcome.verdict = verdict(Error::retry("not yet")),
            "throttle_until" if early() => outcome.verdict = verdict(Error::throttled("slow down")),
            "retry_after" if record.attempt == 1 => {
                outcome.verdict = verdict(Error::retry("later").after(millis()))
            }
            "retry" | "retry_until" | "throttle_until" | "retry_after" => {}
            "fail" => outcome.verdict = verdict(Error::retry("still broken")),
            "reject" => outcome.verdict = verdict(Error::reject(format!("refused {argument}"))),
            "long_reason" => {
                outcome.verdict = verdict(Error::reject("long ".repeat(number() as usize / 5)))
            }
            "output" => outcome = outcome.output(output(argument, record)),
            "hold" => held.push(black_box(vec![1u8; number() as usize])),
            "leak" => std::mem::forget(black_box(vec![1u8; number() as usize])),
            "reach" => outcome.verdict = verdict(Error::reject(reach(argument))),
            "read" | "list" | "write" => {
                let said = use_file(name, argument).unwrap_or_else(|error| error.to_string());
                outcome.verdict = verdict(Error::reject(format!("<{said}>")))
            }
            "request" => {
                outcome.verdict = verdict(
                    request(argument, record, waits)
                        .await
                        .map_or_else(|error| error, Error::reject),
                )
            }
            "deliver" => {
                let sent = waits
                    .send(http::get(&*variable("SINK")))
                    .await
                    .and_then(|answer| answer.success().map(drop));
                outcome.verdict = Outcome::from(sent).verdict;
            }
            "open" => requests.extend((0..number()).map(|_| open(&variable("SINK")))),
            "burst" => {
                let url = String::from_utf8_lossy(record.key.as_deref().unwrap_or_default());
                for _ in 0..number() {
                    if let Err(error) = waits.send(http::get(&*url)).await {
                        outcome.verdict = verdict(error);
                        break;
                    }
                }
            }
            other => misbehave(other),
        }
    }
    black_box((held, requests));
    outcome
}

/// `topic,bytes` or `topic,bytes,partition`. The value starts with the record's offset.
fn output(argument: &str, record: &Record) -> Output {
    let mut parts = argument.split(',');
    let mut output = Output::to(parts.next().expect("a topic"));
    let mut value = format!("{} ", record.offset).into_bytes();
    value.resize(parts.next().map_or(20, |bytes| bytes.parse().expect("a size")), b' ');
    output.key.clone_from(&record.key);
    output.partition = parts.next().map(|partition| partition.parse().expect("a partition"));
    output.value(value)
}

/// Sends the record's headers with this method to the URL in its key, and returns the answer.
async fn request(method: &str, record: &Record, waits: Waits) -> Result<String> {
    let mut request = http::request(method, record.key_text()?);
    for header in &record.headers {
        request = request.header(
            &header.name,
            String::from_utf8_lossy(header.value.as_deref().unwrap_or_default()),
        );
    }
    let response =
        waits.send(request.body(record.text()?.split_once('|').unwrap_or_default().1)).await?;
    Ok(format!("{} {}", response.status, response.text()))
}

/// Starts a request with 32 KiB of headers, and reads nothing. The SDK has only one open at a time.
#[cfg(target_family = "wasm")]
fn open(url: &str) -> Box<dyn Any> {
    use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

    let fields = Fields::new();
    fields.append("padding", &[b'x'; 32 << 10]).expect("a header");
    let request = OutgoingRequest::new(fields);
    (request.set_scheme(Some(&Scheme::Http)))
        .and(request.set_authority(url.strip_prefix("http://")))
        .and(request.set_path_with_query(Some("/")))
        .expect("a URL");
    Box::new(wasip2::http::outgoing_handler::handle(request, None).expect("a request"))
}

#[cfg(not(target_family = "wasm"))]
fn open(_: &str) -> Box<dyn Any> {
    panic!("only a guest can open requests")
}

/// Says what the handler can get at. `port` is one that the test itself listens on.
fn reach(port: &str) -> String {
    let mut names: Vec<String> = std::env::vars().map(|(name, _)| name).collect();
    names.sort();
    format!(
        "files={} sockets={} args={} env={}",
        std::fs::read_dir("/").is_ok() || std::fs::read_dir(".").is_ok(),
        std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok(),
        std::env::args().count(),
        names.join(","),
    )
}

fn use_file(how: &str, path: &str) -> std::io::Result<String> {
    match how {
        "read" => std::fs::read_to_string(path),
        "write" => std::fs::write(path, "changed").map(|()| "written".to_owned()),
        _ => {
            let names =
                std::fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().display().to_string()));
            Ok(names.collect::<std::io::Result<Vec<_>>>()?.join(" "))
        }
    }
}

fn misbehave(how: &str) -> ! {
    match how {
        "spin" => loop {
            black_box(0);
        },
        "recurse" => std::process::exit(recurse(0)),
        "allocate" => loop {
            std::mem::forget(black_box(vec![1u8; 1 << 20]));
        },
        "exit" => std::process::exit(3),
        "flood" => loop {
            println!("\x1b[2Jflood flood flood flood flood flood flood flood flood flood");
        },
        other => panic!("told to {other}"),
    }
}

fn recurse(depth: i32) -> i32 {
    if black_box(depth) < 0 { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
