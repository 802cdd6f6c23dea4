//! One blocking request, over `wasi:http`. Handles are dropped children first, as WASI demands.

use url::{Position, Url};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
    http_error_code,
};
use wasip2::io::streams::StreamError;

use super::transport::{DENIED, TOO_LARGE, TOO_SLOW};
use super::{Request, Response};

const READ_BYTES: u64 = 64 << 10;

pub fn send(request: &Request, url: &Url) -> Result<Response, String> {
    exchange(prepare(request, url)?, &request.body).map_err(|code| match code {
        ErrorCode::HttpRequestDenied => DENIED.to_owned(),
        ErrorCode::HttpResponseTimeout => TOO_SLOW.to_owned(),
        ErrorCode::HttpRequestBodySize(_) | ErrorCode::HttpResponseBodySize(_) => {
            TOO_LARGE.to_owned()
        }
        ErrorCode::InternalError(Some(text)) => text,
        other => format!("{other:?}"),
    })
}

fn prepare(request: &Request, url: &Url) -> Result<OutgoingRequest, String> {
    let fields = Fields::new();
    let sized = !request.body.is_empty() || ["POST", "PUT", "PATCH"].contains(&&*request.method);
    let length = sized.then(|| ("content-length".to_owned(), request.body.len().to_string()));
    for (name, value) in request.sent_headers().chain(&length) {
        fields
            .append(name, value.as_bytes())
            .map_err(|_| format!("the header {name:?} is invalid, or the host's to set"))?;
    }
    let scheme = match url.scheme() {
        "https" => Scheme::Https,
        "http" => Scheme::Http,
        _ => return Err("this is not an http:// or https:// URL".to_owned()),
    };
    let outgoing = OutgoingRequest::new(fields);
    let path = &url[Position::BeforePath..Position::AfterQuery];
    (outgoing.set_method(&Method::Other(request.method.clone())))
        .and(outgoing.set_scheme(Some(&scheme)))
        .and(outgoing.set_authority(Some(url.authority())))
        .and(outgoing.set_path_with_query(Some(path)))
        .map_err(|()| "the method or the URL is invalid".to_owned())?;
    Ok(outgoing)
}

fn exchange(request: OutgoingRequest, content: &[u8]) -> Result<Response, ErrorCode> {
    let body = (!content.is_empty()).then(|| request.body().expect("taken once"));
    let future = outgoing_handler::handle(request, None)?;
    // A server may answer without reading it all, so the response has the last word.
    if let Some(body) = body
        && write(&body, content).is_ok()
    {
        let _ = OutgoingBody::finish(body, None);
    }
    future.subscribe().block();
    let response = future.get().expect("it is ready").expect("taken once")?;
    let text =
        |(name, value): (String, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
    let headers = response.headers().entries().into_iter().map(text).collect();
    Ok(Response { status: response.status(), headers, body: read(&response)? })
}

fn write(body: &OutgoingBody, mut content: &[u8]) -> Result<(), StreamError> {
    let stream = body.write().expect("taken once");
    while !content.is_empty() {
        match (stream.check_write()? as usize).min(content.len()) {
            0 => stream.subscribe().block(),
            room => stream.write(content.split_off(..room).expect("within it"))?,
        }
    }
    Ok(())
}

fn read(response: &IncomingResponse) -> Result<Vec<u8>, ErrorCode> {
    let body = response.consume().expect("taken once");
    let (stream, mut content) = (body.stream().expect("taken once"), Vec::new());
    loop {
        match stream.blocking_read(READ_BYTES) {
            Ok(chunk) => content.extend(chunk),
            Err(StreamError::Closed) => return Ok(content),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(http_error_code(&error).unwrap_or_else(|| {
                    ErrorCode::InternalError(
                        error.to_debug_string().lines().next().map(str::to_owned),
                    )
                }));
            }
        }
    }
}
