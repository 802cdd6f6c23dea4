//! The routes under `/api/v1`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Path, State};
use axum::http::Method;
use axum::routing::{get, post};
use axum::{Extension, Router};
use penstock_api::deploys::Staged;
use penstock_api::fleet::Overview;
use penstock_api::held::Treatment;
use penstock_api::letters::{Place, Progress, Redrive, Replay, ReplayRequest, Window};
use penstock_api::logbook::Ticket;
use penstock_api::operations::{self as op, Nothing};
use penstock_api::status::HostStatus;
use penstock_api::{Refusal, RefusalKind};
use penstock_cluster::{cells, dead_letters, groups, offsets, redrive, topics};
use penstock_core::HandlerDigest;
use penstock_runtime::{Caller, Change, Host, MAX_HANDLER_BYTES, Slot};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::auth::Access;
use crate::openapi::{Api, PROCESSOR_PATH, answer, blocking, processor_parameter};
use crate::tickets::Tickets;

const UPLOAD_PATIENCE: Duration = Duration::from_secs(300);
const LETTERS_A_REQUEST: usize = 10_000;
/// An upload can take 256 MiB, and its compile every core.
static UPLOADS: Semaphore = Semaphore::const_new(1);

pub fn routes(tickets: Arc<Tickets>) -> Router<Arc<Host>> {
    let mut api = Api::new();
    let status = get(async |State(host): State<Arc<Host>>| answer(host.status().await));
    api.add::<HostStatus>(
        &Method::GET,
        "/status",
        json!({"summary": "The host and its processors"}),
        status,
    );
    let fleet = get(async |State(host), Extension(access)| answer(overview(host, access).await));
    let summary = json!({"summary": "Every host of the fleet, and how each differs"});
    api.add::<Overview>(&Method::GET, op::FLEET_PATH, summary, fleet);
    let ticket = post(async move |Extension(access)| answer(tickets.issue(access)));
    let summary = json!({"summary": "A ticket with which the dashboard signs in"});
    api.add::<Ticket>(&Method::POST, op::TICKET_PATH, summary, ticket);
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
    let path = format!("{PROCESSOR_PATH}{}", op::UPLOAD_PATH);
    api.add::<Staged>(&Method::POST, &path, upload, route);
    api.action(op::DEPLOY, |host, slot, caller, input| {
        let digest = digest(&input.digest)?;
        let canary = input.canary_percent.map(|percent| Change::Canary(digest, percent));
        host.change(slot, canary.unwrap_or(Change::Deploy(digest)), caller)
    });
    api.action(op::PROMOTE, |host, slot, caller, input| {
        host.change(slot, Change::Promote(digest_if_given(input.digest)?), caller)
    });
    api.action(op::ROLLBACK, |host, slot, caller, input| {
        host.change(slot, Change::RollBack(digest_if_given(input.from)?), caller)
    });
}

fn running(api: &mut Api) {
    api.action(op::PAUSE, |host, slot, caller, input| {
        host.pause(slot, caller, input.reason.as_deref())
    });
    api.action(op::RESUME, |host, slot, caller, Nothing {}| host.resume(slot, caller));
    api.operation(op::BLOCKED, |host, slot, Nothing {}| host.held(slot));
    for (operation, treatment) in [
        (op::RETRY, Treatment::Retry),
        (op::DEAD_LETTER, Treatment::DeadLetter),
        (op::SKIP, Treatment::Skip),
    ] {
        api.action(operation, move |host, slot, caller, selection| {
            host.treat(slot, (treatment, selection), caller)
        });
    }
    api.operation(op::ACTIONS, |host, slot, Nothing {}| Ok(host.actions(slot)));
    api.operation(op::LOGS, |host, slot, Nothing {}| Ok(host.logs(slot)));
}

fn cluster(api: &mut Api) {
    api.operation(op::OFFSETS, |_, slot, Nothing {}| Ok(offsets::offsets(&slot.config())?));
    api.action(op::RESET, |host, slot, caller, reset| {
        let moves = offsets::reset(&slot.config(), &reset)?;
        if !reset.dry_run {
            host.note(slot, caller, &format!("moved {} offset(s) to {}", moves.len(), reset.to));
        }
        Ok(moves)
    });
    api.operation(op::STATE, |_, slot, query| Ok(cells::get(&slot.config(), query)?));
    api.operation(op::GROUPS, |_, slot, Nothing {}| Ok(groups::groups(&slot.config())?));
    api.operation(op::TOPICS, |_, slot, Nothing {}| Ok(topics::topics(&slot.config())?));
    api.operation(op::LETTERS, |_, slot, window| Ok(dead_letters::list(&slot.config(), &window)?));
    api.operation(op::COUNTS, |_, slot, window| Ok(dead_letters::count(&slot.config(), &window)?));
    api.operation(op::LETTER, |_, slot, place| Ok(dead_letters::show(&slot.config(), &place)?));
    api.operation(op::REPLAY, replay);
    api.action(op::REDRIVE, redrive_some);
}

async fn overview(host: Arc<Host>, Access { can_change, .. }: Access) -> Result<Overview, Refusal> {
    let (hosts, served_by) = (host.fleet_hosts().await?, host.id());
    let fleet = hosts.iter().find_map(|it| Some(it.status.fleet.as_ref()?.name.clone()));
    Ok(Overview { fleet, served_by, can_change, hosts })
}

async fn stage(host: Arc<Host>, name: String, body: Body) -> Result<Staged, Refusal> {
    let slot = host.slot(&name)?;
    host.allow_deploys()?;
    let too_large = || {
        Refusal::new(
            RefusalKind::TooLarge,
            "the upload is cut short, or larger than the limit of 256 MiB",
            "build the handler in release mode",
        )
    };
    if body.size_hint().lower() > MAX_HANDLER_BYTES as u64 {
        return Err(too_large());
    }
    let _turn = UPLOADS.try_acquire().map_err(|_| {
        Refusal::new(
            RefusalKind::Busy,
            "another handler is being uploaded or compiled",
            "try again",
        )
    })?;
    let bytes = tokio::time::timeout(UPLOAD_PATIENCE, to_bytes(body, MAX_HANDLER_BYTES)).await;
    let bytes = bytes
        .map_err(|_| {
            Refusal::new(RefusalKind::TooSlow, "the upload took longer than 5 minutes", "try again")
        })?
        .map_err(|_| too_large())?;
    let digest = blocking(move || host.upload(&slot, bytes.into())).await?;
    Ok(Staged { digest: digest.to_string() })
}

fn replay(host: &Host, slot: &Slot, input: ReplayRequest) -> Result<Replay, Refusal> {
    let (config, handler) = (slot.config(), host.handler_of(slot, digest_if_given(input.digest)?)?);
    let letter =
        dead_letters::fetch(&config, &Place { partition: input.partition, offset: input.offset })?;
    let state = cells::for_letter(&config, &letter)?;
    tokio::runtime::Handle::current().block_on(penstock_runtime::replay(
        &host.loader,
        config,
        handler,
        (letter, state),
        input.allow_http,
    ))
}

fn redrive_some(
    host: &Host,
    slot: &Slot,
    caller: &Caller,
    mut request: Redrive,
) -> Result<Progress, Refusal> {
    let (config, wanted) = (slot.config(), request.window.limit.unwrap_or(usize::MAX));
    if request.dry_run {
        return Ok(redrive::redrive(&config, &request, |_| {})?);
    }
    // With `again` and no `start`, a repeated request would start over and never get to the end.
    if request.again && request.start.is_none() && wanted > LETTERS_A_REQUEST {
        let window = Window { limit: Some(0), ..request.window.clone() };
        let count = Redrive { window, dry_run: true, ..request };
        if redrive::redrive(&config, &count, |_| {})?.remaining > LETTERS_A_REQUEST as i64 {
            return Err(Refusal::invalid(
                "with `again` and no `start`, a request takes a window of up to 10,000 offsets",
                "narrow it, or give `start`, first as {\"offset\": 0}, and then as each answer's `next`",
            ));
        }
    }
    let filter = filters_of(&request.window);
    request.window.limit = Some(wanted.min(LETTERS_A_REQUEST));
    let progress = redrive::redrive(&config, &request, |_| {})?;
    if progress.redriven > 0 {
        host.note(slot, caller, &format!("redrove {} dead letter(s){filter}", progress.redriven));
    }
    Ok(progress)
}

/// Such as `, with kind "reject"`.
fn filters_of(window: &Window) -> String {
    let fields = json!(window).as_object().cloned().unwrap_or_default();
    let given = fields.iter().filter(|(_, value)| !value.is_null());
    let given = Vec::from_iter(given.map(|(name, value)| format!("{name} {value}")));
    if given.is_empty() { String::new() } else { format!(", with {}", given.join(", ")) }
}

fn digest(text: &str) -> Result<HandlerDigest, Refusal> {
    text.parse().map_err(|fix| Refusal::invalid(format!("{text:?} is no digest"), fix))
}

fn digest_if_given(text: Option<String>) -> Result<Option<HandlerDigest>, Refusal> {
    text.as_deref().map(digest).transpose()
}
