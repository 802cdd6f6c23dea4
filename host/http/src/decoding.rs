//! Compressed responses. The host unpacks them, so that `http.max_body` counts what a handler gets.

use std::io;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder};
use futures_util::{TryFutureExt, TryStreamExt};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, RANGE};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use tokio::io::{AsyncBufReadExt, AsyncRead};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{Body, Error};

const CHUNK_BYTES: usize = 16 << 10;

/// Asks for gzip, and returns whether the response is the host's to unpack. A handler that asks for
/// an encoding itself expects to get it, and a range of a compressed body cannot be unpacked.
pub fn offer(headers: &mut HeaderMap) -> bool {
    let offers = !headers.contains_key(ACCEPT_ENCODING) && !headers.contains_key(RANGE);
    if offers {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    }
    offers
}

pub fn decode(response: Response<Body>) -> Response<Body> {
    let encoding = response.headers().get(CONTENT_ENCODING);
    let is_gzip = match encoding.map(|name| name.as_bytes().to_ascii_lowercase()).as_deref() {
        // As for HEAD, where the headers describe a body that is not sent.
        _ if response.body().is_end_stream() => return response,
        _ if response.status() == StatusCode::PARTIAL_CONTENT => return response,
        Some(b"gzip" | b"x-gzip") => true,
        Some(b"deflate") => false,
        _ => return response,
    };
    let (mut head, body) = response.into_parts();
    head.headers.remove(CONTENT_ENCODING);
    head.headers.remove(CONTENT_LENGTH);
    let mut packed = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let unpacked = async move {
        let reader: Box<dyn AsyncRead + Send + Unpin> = if packed.fill_buf().await?.is_empty() {
            Box::new(packed)
        } else if is_gzip {
            let mut decoder = GzipDecoder::new(packed);
            decoder.multiple_members(true);
            Box::new(decoder)
        } else {
            Box::new(ZlibDecoder::new(packed))
        };
        Ok(ReaderStream::with_capacity(reader, CHUNK_BYTES))
    };
    let frames = unpacked.try_flatten_stream().map_ok(Frame::data).map_err(|error: io::Error| {
        error.downcast().unwrap_or_else(|error| {
            Error::Failed(format!("the response's compressed body is damaged: {error}"))
        })
    });
    Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
}
