//! The routes under `/api/v1`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Path, State};
use axum::http::Method;
use axum::routing::{get, post};
use penstock_core::HandlerDigest;
use penstock_runtime::cluster::dead_letters::{self, Place};
use penstock_runtime::cluster::redrive::{self, Redrive};
use penstock_runtime::cluster::replay::{self, Replay};
use penstock_runtime::cluster::{groups, offsets, topics};
use penstock_runtime::status::HostStatus;
use penstock_runtime::{Action, Host, MAX_HANDLER_BYTES, Refusal, Slot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::openapi::{Api, answer, blocking, processor_parameter};

const UPLOAD_PATIENCE: Duration = Duration::from_secs(300);
const LETTERS_A_REQUEST: usize = 10_000;
/// An upload can take 256 MiB, and its compile every core.
static UPLOADS: Semaphore = Semaphore::const_new(1);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Deploy {
    /// Of a version that is staged or in the history.
    digest: String,
    /// Gives it this share of the keys, 1 to 99, in place of all.
    canary_percent: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Promote {
    /// Refuses unless this is the digest of the canary.
    digest: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    /// Refuses unless this is the digest of the canary, or with none of the running version.
    from: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReplayRequest {
    #[serde(default)]
    partition: i32,
    offset: i64,
    /// Of a version that is staged or in the history. The running one by default.
    digest: Option<String>,
    #[serde(default)]
    allow_http: bool,
}

#[derive(Serialize, JsonSchema)]
struct Staged {
    digest: String,
}

#[derive(Serialize, JsonSchema)]
struct Paused {
    paused: bool,
}

#[derive(Serialize, JsonSchema)]
struct Affected {
    records: usize,
}

pub fn routes() -> Router<Arc<Host>> {
    let mut api = Api::new();
    let status = get(async |State(host): State<Arc<Host>>| answer(host.status().await));
    api.add::<HostStatus>(
        &Method::GET,
        "/status",
        json!({"summary": "The host and its processors"}),
        status,
    );
    deploys(&mut api);
    running(&mut api);
    cluster(&mut api);
    api.finish()
}

fn deploys(api: &mut Api) {
    let upload = json!({
        "summary": "Check, compile and stage a handler",
        "parameters": [processor_parameter()],
        "requestBody": {"required": true, "content": {"application/wasm": {}}},
    });
    let route = post(async |State(host), Path(name), body| answer(stage(host, name, body).await));
    api.add::<Staged>(&Method::POST, "/processors/{processor}/versions", upload, route);
    api.operation(
        Method::POST,
        "/deploy",
        "Switch to a version, or start a canary",
        |host, slot, input: Deploy| {
            host.deploy(slot, digest(&input.digest)?, input.canary_percent)
                .map(|()| slot.deployment())
        },
    );
    api.operation(
        Method::POST,
        "/promote",
        "Give the canary every key",
        |host, slot, input: Promote| {
            host.promote(slot, input.digest.as_deref().map(digest).transpose()?)
                .map(|()| slot.deployment())
        },
    );
    api.operation(
        Method::POST,
        "/rollback",
        "End the canary, or go back one version",
        |host, slot, input: Rollback| {
            host.roll_back(slot, input.from.as_deref().map(digest).transpose()?)
                .map(|()| slot.deployment())
        },
    );
}

fn running(api: &mut Api) {
    for (path, summary, paused) in
        [("/pause", "Start no further call", true), ("/resume", "End a pause", false)]
    {
        api.operation(Method::POST, path, summary, move |_, slot, Nothing {}| {
            slot.set_paused(paused).map(|()| Paused { paused })
        });
    }
    api.operation(
        Method::GET,
        "/blocked",
        "The records that hold partitions up",
        |_, slot, Nothing {}| slot.held(),
    );
    for (path, summary, action) in [
        ("/blocked/retry", "Try held records now", Action::Retry),
        ("/blocked/dead-letter", "Dead-letter held records", Action::DeadLetter),
        ("/blocked/skip", "Finish held records, and keep no copy", Action::Skip),
    ] {
        api.operation(Method::POST, path, summary, move |_, slot, selection| {
            slot.unblock(action, selection).map(|records| Affected { records })
        });
    }
}

fn cluster(api: &mut Api) {
    api.operation(
        Method::GET,
        "/offsets",
        "Commits, lag and sparse acks",
        |_, slot, Nothing {}| offsets::offsets(&slot.config()),
    );
    api.operation(
        Method::POST,
        "/offsets/reset",
        "Move the commits of a group with no members",
        |_, slot, reset| offsets::reset(&slot.config(), &reset),
    );
    api.operation(Method::GET, "/groups", "Members and owners", |_, slot, Nothing {}| {
        groups::groups(&slot.config())
    });
    api.operation(
        Method::GET,
        "/topics",
        "The topics that it reads and writes",
        |_, slot, Nothing {}| topics::topics(&slot.config()),
    );
    api.operation(Method::GET, "/dlq", "List dead letters", |_, slot, window| {
        dead_letters::list(&slot.config(), &window)
    });
    api.operation(Method::GET, "/dlq/letter", "One dead letter, whole", |_, slot, place| {
        dead_letters::show(&slot.config(), &place)
    });
    api.operation(Method::POST, "/dlq/replay", "Run a dead letter, and produce nothing", replay);
    api.operation(
        Method::POST,
        "/dlq/redrive",
        "Redrive up to 10,000 dead letters; repeat while some remain",
        |_, slot, request| redrive_some(slot, request),
    );
}

async fn stage(host: Arc<Host>, name: String, body: Body) -> Result<Staged, Refusal> {
    let slot = host.slot(&name)?;
    host.allow_deploys()?;
    let too_large = || {
        Refusal::new(
            413,
            "the upload is cut short, or larger than the limit of 256 MiB",
            "build the handler in release mode",
        )
    };
    if body.size_hint().lower() > MAX_HANDLER_BYTES as u64 {
        return Err(too_large());
    }
    let _turn = UPLOADS.try_acquire().map_err(|_| {
        Refusal::new(429, "another handler is being uploaded or compiled", "try again")
    })?;
    let bytes = tokio::time::timeout(UPLOAD_PATIENCE, to_bytes(body, MAX_HANDLER_BYTES)).await;
    let bytes = bytes
        .map_err(|_| Refusal::new(408, "the upload took longer than 5 minutes", "try again"))?
        .map_err(|_| too_large())?;
    let digest = blocking(move || host.stage(&slot, bytes.into())).await?;
    Ok(Staged { digest: digest.to_string() })
}

fn replay(host: &Host, slot: &Slot, input: ReplayRequest) -> Result<Replay, Refusal> {
    let (config, handler) =
        (slot.config(), host.handler_of(slot, input.digest.as_deref().map(digest).transpose()?)?);
    let letter =
        dead_letters::fetch(&config, &Place { partition: input.partition, offset: input.offset })?;
    tokio::runtime::Handle::current().block_on(replay::replay(
        &host.loader,
        config,
        handler,
        letter,
        input.allow_http,
    ))
}

fn redrive_some(slot: &Slot, mut request: Redrive) -> Result<redrive::Progress, Refusal> {
    let (config, wanted) = (slot.config(), request.window.limit.unwrap_or(usize::MAX));
    // With `again`, a repeated request would start over and never get to the end.
    if request.again && wanted > LETTERS_A_REQUEST {
        let window = dead_letters::Window { limit: Some(0), ..request.window };
        let count = Redrive { window, dry_run: true, ..request };
        if redrive::redrive(&config, &count, |_| {})?.remaining > LETTERS_A_REQUEST as i64 {
            return Err(Refusal::invalid(
                "with `again`, a request takes a window of up to 10,000 offsets",
                "narrow it with `from` and `to`, or use `penstock dlq redrive`",
            ));
        }
    }
    request.window.limit = Some(wanted.min(LETTERS_A_REQUEST));
    redrive::redrive(&config, &request, |_| {})
}

fn digest(text: &str) -> Result<HandlerDigest, Refusal> {
    text.parse().map_err(|fix| Refusal::invalid(format!("{text:?} is no digest"), fix))
}
