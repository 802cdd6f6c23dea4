//! Safe wrappers over librdkafka's C interface, for what the `rdkafka` crate cannot do: it panics
//! on header names and commit metadata that are not UTF-8, cannot leave a rebalance unanswered,
//! hides the results of asynchronous commits, and has no topic ids.

#![expect(unsafe_code, reason = "wraps librdkafka")]

mod admin;
mod client;
mod consume;
mod coordinator;
mod groups;
mod heartbeats;
mod list;
mod produce;
mod sasl;
mod topics;
mod traffic;
mod transact;
mod unpacking;

use std::ffi::{CStr, CString, c_char, c_void};
use std::time::Duration;

pub use admin::{Resource, TopicQuestion, Topics};
pub use client::{Client, Event, Kind};
pub use consume::Message;
pub use list::{Entry, List};
pub use produce::{Partitioner, TopicHandle};
use rdkafka_sys::bindings as sys;
pub use sasl::Sasl;
pub use topics::NewTopic;
pub use transact::Member;
pub use unpacking::MESSAGE_BYTES;

use crate::{Code, Error};

fn check(code: sys::rd_kafka_resp_err_t) -> Result<(), Error> {
    match Code::from(code) {
        Code::NoError => Ok(()),
        code => Err(code.into()),
    }
}

/// # Safety
/// `error` is null or valid.
unsafe fn peek_error(error: *const sys::rd_kafka_error_t) -> Result<(), Error> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the caller vouches for the pointer.
    unsafe {
        check(sys::rd_kafka_error_code(error)).map_err(|Error { code, .. }| Error {
            code,
            message: text(sys::rd_kafka_error_string(error)),
        })
    }
}

/// # Safety
/// `error` is null, or valid and ours to free.
unsafe fn take_error(error: *mut sys::rd_kafka_error_t) -> Result<(), Error> {
    // SAFETY: the caller vouches for the pointer, and destroying null does nothing.
    unsafe {
        let result = peek_error(error);
        sys::rd_kafka_error_destroy(error);
        result
    }
}

/// # Safety
/// `string` is null or a C string.
unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the pointer.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}

/// # Safety
/// `start` is null, or points to `len` items that live for `'a`.
unsafe fn items<'a, T>(start: *const T, len: usize) -> Option<&'a [T]> {
    // SAFETY: the caller vouches for the pointer and the length.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, len) })
}

fn pointer(bytes: Option<&[u8]>) -> (*mut c_void, usize) {
    bytes.map_or((std::ptr::null_mut(), 0), |b| (b.as_ptr().cast_mut().cast(), b.len()))
}

/// A name that contains a NUL becomes the empty string, which matches nothing. Names are validated
/// long before they get here.
fn c_string(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}

fn millis(timeout: Duration) -> i32 {
    timeout.as_millis().try_into().unwrap_or(i32::MAX)
}

/// Changes a property of a running client.
///
/// # Safety
/// The client is alive, and the property is an integer that it reads anew for each request.
unsafe fn set_for_next_request(client: *mut sys::rd_kafka_t, name: &CStr, value: usize) {
    let value = c_string(&value.to_string());
    // SAFETY: the caller vouches for the client, and this stores one integer.
    unsafe {
        let config = sys::rd_kafka_conf(client).cast_mut();
        sys::rd_kafka_conf_set(config, name.as_ptr(), value.as_ptr(), std::ptr::null_mut(), 0);
    }
}
