//! Giving a client its credentials, from any thread.

use std::ffi::c_char;
use std::ptr::NonNull;
use std::time::SystemTime;

use parking_lot::Mutex;
use penstock_http::Token;

use super::{c_string, sys, take_error, text};

/// The client's handle, until the client is dropped.
pub struct Sasl(Mutex<Option<NonNull<sys::rd_kafka_t>>>);

// SAFETY: these calls take librdkafka's own locks, and may be made on any thread.
unsafe impl Send for Sasl {}
// SAFETY: as above.
unsafe impl Sync for Sasl {}

// SAFETY, for every call here: the lock keeps the client from being dropped, and each call copies its
// arguments.
impl Sasl {
    /// # Safety
    /// [`close`](Self::close) is called before the handle is destroyed.
    pub(super) unsafe fn new(handle: *mut sys::rd_kafka_t) -> Self {
        Self(Mutex::new(NonNull::new(handle)))
    }

    pub(super) fn close(&self) {
        *self.0.lock() = None;
    }

    pub fn set_password(&self, user: &str, password: &str) {
        if let Some(handle) = *self.0.lock() {
            let (user, password) = (c_string(user), c_string(password));
            // SAFETY: see above. It fails only for a null.
            let _ = unsafe {
                take_error(sys::rd_kafka_sasl_set_credentials(
                    handle.as_ptr(),
                    user.as_ptr(),
                    password.as_ptr(),
                ))
            };
        }
    }

    pub fn set_token(&self, token: &Token, extensions: &[(String, String)]) {
        let texts = Vec::from_iter(
            extensions.iter().flat_map(|(name, value)| [c_string(name), c_string(value)]),
        );
        let mut pointers: Vec<*const c_char> = texts.iter().map(|text| text.as_ptr()).collect();
        let millis =
            token.expires.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis()
                as i64;
        let mut message = [0; 256];
        // SAFETY: see above. The buffer is as long as stated, and holds a C string afterwards.
        let refusal = self.0.lock().map(|handle| unsafe {
            sys::rd_kafka_oauthbearer_set_token(
                handle.as_ptr(),
                c_string(&token.value).as_ptr(),
                millis,
                c"penstock".as_ptr(),
                pointers.as_mut_ptr(),
                pointers.len(),
                message.as_mut_ptr(),
                message.len(),
            );
            text(message.as_ptr())
        });
        refusal.filter(|why| !why.is_empty()).iter().for_each(|why| self.set_failure(why));
    }

    /// The client reports it as an error of authentication.
    pub fn set_failure(&self, why: &str) {
        if let Some(handle) = *self.0.lock() {
            // SAFETY: see above.
            unsafe {
                sys::rd_kafka_oauthbearer_set_token_failure(handle.as_ptr(), c_string(why).as_ptr())
            };
        }
    }
}
