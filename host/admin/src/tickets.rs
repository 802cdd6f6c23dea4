//! How `penstock dashboard` signs a browser in. The address that it opens shows in the list of processes
//! and in the browser's history, so it holds a ticket in place of the token.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::header::CACHE_CONTROL;
use axum::routing::post;
use parking_lot::Mutex;
use penstock_api::logbook::Ticket;
use penstock_api::{Refusal, RefusalKind};
use serde_json::{Value, json};

use crate::auth::Access;
use crate::openapi::answer;

const LIFETIME: Duration = Duration::from_secs(60);
const MAX_OPEN: usize = 100;
/// Anyone may ask to sign in, and must not hold a connection or memory with that.
const BODY_PATIENCE: Duration = Duration::from_secs(10);
const MAX_BODY_BYTES: usize = 1024;

/// Each with the token that it stands for, and when it was issued.
#[derive(Default)]
pub struct Tickets(Mutex<HashMap<String, (String, Instant)>>);

impl Tickets {
    pub fn issue(&self, access: Access) -> Result<Ticket, Refusal> {
        let (mut open, mut random) = (self.0.lock(), [0; 16]);
        open.retain(|_, (_, issued)| issued.elapsed() < LIFETIME);
        if open.len() >= MAX_OPEN {
            let problem = format!("{MAX_OPEN} tickets are unused");
            return Err(Refusal::new(RefusalKind::Busy, problem, "try again in a minute"));
        }
        getrandom::fill(&mut random).map_err(|error| Refusal::unavailable(error, "try again"))?;
        open.insert(hex::encode(random), (access.token, Instant::now()));
        Ok(Ticket { ticket: hex::encode(random) })
    }

    async fn redeem(&self, body: Body) -> Option<Value> {
        let body = tokio::time::timeout(BODY_PATIENCE, to_bytes(body, MAX_BODY_BYTES)).await;
        let Ticket { ticket } = serde_json::from_slice(&body.ok()?.ok()?).ok()?;
        let (token, issued) = self.0.lock().remove(&ticket)?;
        (issued.elapsed() < LIFETIME).then(|| json!({"token": token}))
    }
}

pub fn routes(tickets: Arc<Tickets>) -> Router {
    let sign_in = async move |body| {
        let token = tickets.redeem(body).await.ok_or_else(|| {
            let problem = "this link has been used, has expired, or is from another host";
            Refusal::new(RefusalKind::Unauthorized, problem, "run `penstock dashboard` again")
        });
        ([(CACHE_CONTROL, "no-store")], answer(token))
    };
    Router::new().route("/sign-in", post(sign_in))
}
