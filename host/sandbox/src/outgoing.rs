//! `wasi:http`, through the processor's client. The library's own sender would allow everything.

use std::sync::Arc;

use http_body_util::BodyExt;
use penstock_http::Error;
use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HostOutgoingBody};
use wasmtime_wasi_http::p2::types::{
    HostFutureIncomingResponse, HostIncomingResponse, HostOutgoingRequest,
};
use wasmtime_wasi_http::{Error as WasiError, FieldMap, RequestOptions, WasiBody, WasiHttpHooks};

use crate::egress::{Egress, FIELD_BYTES, REQUEST_BYTES};
use crate::trace::Context;

/// The most that a guest writes to a body at once. Two such chunks can wait in the host.
const CHUNK_BYTES: usize = 16 << 10;
const BODY_BYTES: usize = 2 * CHUNK_BYTES;

type HttpFuture<T> = Box<dyn Future<Output = Result<T, WasiError>> + Send>;

/// One instance's way out.
pub struct Outgoing {
    egress: Arc<Egress>,
    /// In the current call.
    pub requests: u32,
    pub trace: Option<Context>,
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
        self.requests = self.requests.saturating_add(1);
        let (egress, trace) = (self.egress.clone(), self.trace.clone());
        let allowed = egress.check_count(self.requests);
        Box::new(async move {
            allowed.map_err(code_of)?;
            let request = request
                .map(|body| body.map_err(|error| Error::Failed(error.to_string())).boxed_unsync());
            let patience = options.and_then(|options| options.first_byte_timeout);
            let response = egress.send(request, patience, trace.as_ref()).await.map_err(code_of)?;
            let response = response
                .map(|body| body.map_err(move |error| code_of(egress.note(error))).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as HttpFuture<()>))
        })
    }
}

fn code_of(error: Error) -> WasiError {
    match error {
        Error::Failed(text) => WasiError::InternalError(Some(text)),
        Error::Timeout => WasiError::HttpResponseTimeout,
        Error::RequestTooLarge => WasiError::HttpRequestBodySize(None),
        Error::ResponseTooLarge => WasiError::HttpResponseBodySize(None),
        _ => WasiError::HttpRequestDenied,
    }
}
