//! `wasi:http`, through the processor's client. The library's own sender would allow everything.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use parking_lot::Mutex;
use penstock_core::Pacers;
use penstock_http::{Client, Error, HeaderValue, StandIn, WebOrigin};
use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HostOutgoingBody};
use wasmtime_wasi_http::p2::types::{
    HostFutureIncomingResponse, HostIncomingResponse, HostOutgoingRequest,
};
use wasmtime_wasi_http::{Error as WasiError, FieldMap, RequestOptions, WasiBody, WasiHttpHooks};

use crate::Telemetry;
use crate::trace::{Context, TRACESTATE};

/// The most that a guest writes to a body at once. Two such chunks can wait in the host.
const CHUNK_BYTES: usize = 16 << 10;
const BODY_BYTES: usize = 2 * CHUNK_BYTES;
/// A connection's buffers for both ways.
const REQUEST_BYTES: usize = 2 * penstock_http::BUFFER_BYTES;
const FIELD_BYTES: usize = 100;

type HttpFuture<T> = Box<dyn Future<Output = Result<T, WasiError>> + Send>;

/// What a processor's instances share.
pub struct Egress {
    processor: String,
    client: Client,
    pub stand_in: Mutex<Option<StandIn>>,
    telemetry: Arc<Telemetry>,
    /// By cause. `None` is a call that made too many requests.
    pacers: Mutex<Pacers<Option<Discriminant<Error>>>>,
}

/// One instance's way out.
pub struct Outgoing {
    egress: Arc<Egress>,
    /// In the current call.
    pub requests: u32,
    pub trace: Option<Context>,
}

impl Egress {
    pub fn new(processor: &str, client: Client, telemetry: Arc<Telemetry>) -> Self {
        Self {
            processor: processor.to_owned(),
            client,
            stand_in: Mutex::default(),
            telemetry,
            pacers: Mutex::new(Pacers::new(5, Duration::from_secs(5))),
        }
    }

    /// WASI's codes carry no text, so the log says what the handler cannot.
    fn refuse(&self, error: Error) -> WasiError {
        match &error {
            Error::Failed(text) => return WasiError::InternalError(Some(text.clone())),
            Error::NotAllowed(origin) | Error::Private(origin) => {
                let allowed = self.client.policy.allowed.iter().map(ToString::to_string);
                let entries: Vec<String> = allowed.chain([origin.to_string()]).collect();
                let processor = &self.processor;
                self.warn(Some(&error), &format!("{error}; to allow it, put this under [processors.{processor}]: allow_http = {entries:?}"));
            }
            _ => self.warn(Some(&error), &error.to_string()),
        }
        match error {
            Error::Timeout => WasiError::HttpResponseTimeout,
            Error::RequestTooLarge => WasiError::HttpRequestBodySize(None),
            Error::ResponseTooLarge => WasiError::HttpResponseBodySize(None),
            _ => WasiError::HttpRequestDenied,
        }
    }

    fn warn(&self, cause: Option<&Error>, why: &str) {
        if let Some(suppressed) = self.pacers.lock().allow(cause.map(discriminant), Instant::now())
        {
            let suppressed = (suppressed > 0).then_some(suppressed);
            let why = penstock_core::text::printable(why.as_bytes(), 2000);
            tracing::warn!(
                processor = self.processor,
                suppressed,
                "stopped an HTTP request: {why}"
            );
        }
    }
}

impl Outgoing {
    pub fn new(egress: Arc<Egress>) -> Self {
        Self { egress, requests: 0, trace: None }
    }
}

/// What the host keeps for an instance's HTTP handles, at most.
pub fn held_bytes(table: &mut ResourceTable) -> usize {
    let fields = |map: &FieldMap| -> usize {
        map.iter().map(|(name, value)| FIELD_BYTES + name.as_str().len() + value.len()).sum()
    };
    let mut bytes = 0;
    for handle in table.iter_mut() {
        if let Some(map) = handle.downcast_ref() {
            bytes += fields(map);
        } else if let Some(request) = handle.downcast_ref::<HostOutgoingRequest>() {
            let texts = [&request.authority, &request.path_with_query].into_iter().flatten();
            bytes += fields(&request.headers) + texts.map(String::len).sum::<usize>();
            bytes += if request.body.is_some() { BODY_BYTES } else { 0 };
        } else if handle.is::<HostOutgoingBody>() {
            bytes += BODY_BYTES;
        }
        // A request has up to three handles, of which a guest may drop any.
        let is_sent = handle.is::<HostFutureIncomingResponse>()
            || handle.is::<HostIncomingResponse>()
            || handle.is::<HostIncomingBody>();
        bytes += if is_sent { REQUEST_BYTES } else { 0 };
    }
    bytes
}

/// When a response's body fails, the library stores one type of error, and `http-error-code` looks
/// for another. The handler would not learn that it was a limit.
pub fn give_body_errors_their_codes(table: &mut ResourceTable) {
    for error in table.iter_mut().filter_map(|handle| handle.downcast_mut::<wasmtime::Error>()) {
        let code = match error.downcast_ref() {
            Some(WasiError::HttpResponseTimeout) => ErrorCode::HttpResponseTimeout,
            Some(WasiError::HttpResponseBodySize(size)) => ErrorCode::HttpResponseBodySize(*size),
            Some(WasiError::InternalError(text)) => ErrorCode::InternalError(text.clone()),
            _ => continue,
        };
        *error = code.into();
    }
}

impl WasiHttpHooks for Outgoing {
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK_BYTES
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: HttpFuture<()>,
    ) -> HttpFuture<(http::Response<WasiBody>, HttpFuture<()>)> {
        let (egress, limit) = (self.egress.clone(), self.egress.client.policy.max_requests);
        self.requests = self.requests.saturating_add(1);
        if self.requests > limit {
            let why = format!("one call made more than `http.max_requests` ({limit})");
            egress.warn(None, &why);
            return Box::new(async { Err(WasiError::InternalError(Some(why))) });
        }
        let span = self.trace.as_ref().map(|call| call.child(request.method().to_string(), true));
        let stand_in = egress.stand_in.lock().clone();
        Box::new(async move {
            let origin = span.as_ref().and_then(|_| WebOrigin::of(request.uri()));
            let mut request = request
                .map(|body| body.map_err(|error| Error::Failed(error.to_string())).boxed_unsync());
            if let Some(context) = span.as_ref().map(|span| &span.context)
                && request
                    .headers()
                    .get("traceparent")
                    .is_none_or(|own| context.replaces(own.as_bytes()))
                && let Ok(value) = HeaderValue::try_from(context.header())
            {
                request.headers_mut().insert("traceparent", value);
                if let Some(Ok(state)) = context.state.as_deref().map(HeaderValue::try_from) {
                    request.headers_mut().entry(TRACESTATE).or_insert(state);
                }
            }
            let patience = options.and_then(|options| options.first_byte_timeout);
            let response = egress.client.send(request, patience, stand_in).await;
            if let Some(mut open) = span {
                // Only the origin, since the rest of a URL may hold a secret.
                open.span.attributes.extend(origin.map(|origin| ("url.full", origin.to_string())));
                match &response {
                    Ok(response) => open
                        .span
                        .attributes
                        .push(("http.response.status_code", response.status().as_str().to_owned())),
                    Err(error) => open.span.error = Some(error.to_string()),
                }
                open.close(&egress.telemetry);
            }
            let response = response.map_err(|error| egress.refuse(error))?;
            let response =
                response.map(|body| body.map_err(move |error| egress.refuse(error)).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as HttpFuture<()>))
        })
    }
}
