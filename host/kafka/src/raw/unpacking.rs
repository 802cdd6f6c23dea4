//! A limit on the memory that one fetch response unpacks to.
//!
//! librdkafka limits a response's compressed size, and then unpacks all of it at once, which can be
//! a thousand times as much. It has no hook for this, so the `penstock` binary is linked with two
//! of its functions wrapped (see `host/cli/build.rs`). Past the limit, the wrapper tells the parser
//! that the response ends there. That is safe because responses often end in the middle of a batch
//! anyway, and the client then fetches the rest again.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use parking_lot::Mutex;

use super::{set_for_next_request, sys};

/// A response may unpack to this many times the largest fetch.
const EXPANSION: usize = 4;
/// The memory that the client uses for each message, besides its content.
pub const MESSAGE_BYTES: usize = 300;
const MIN_FETCH_BYTES: usize = 4 << 10;
/// The distance in bytes from a batch's format number to its count of records, in format 2.
const COUNT_OFFSET: usize = 41;

/// A fetcher's `fetch.max.bytes`. It is halved when a response has to be cut short, so that little
/// is fetched twice, and doubled again after a response that unpacks to less than `max`.
pub(super) struct FetchSize {
    max: usize,
    current: Mutex<usize>,
}

/// How far the unpacking of one fetch response has got.
#[derive(Clone, Copy)]
struct Response {
    client: *mut sys::rd_kafka_t,
    size: *const FetchSize,
    unpacked: usize,
    was_cut: bool,
}

thread_local! {
    /// The last fetch response on this thread, which serves one broker for one client.
    static RESPONSE: Cell<Option<Response>> = const { Cell::new(None) };
}

impl FetchSize {
    pub fn new(max: usize) -> Self {
        Self { max, current: Mutex::new(max) }
    }

    /// # Safety
    /// The client and `self` outlive this thread.
    pub unsafe fn begin_response(&self, client: *mut sys::rd_kafka_t) {
        let next = Response { client, size: self, unpacked: 0, was_cut: false };
        if RESPONSE.replace(Some(next)).is_some_and(|last| last.unpacked < self.max) {
            // SAFETY: the caller vouches for the client.
            unsafe { self.resize(client, |bytes| bytes * 2) };
        }
    }

    /// # Safety
    /// The client is alive.
    unsafe fn resize(&self, client: *mut sys::rd_kafka_t, change: fn(usize) -> usize) {
        let mut current = self.current.lock();
        let bytes = change(*current).clamp(MIN_FETCH_BYTES, self.max);
        if bytes != std::mem::replace(&mut *current, bytes) {
            // SAFETY: the caller vouches for the client.
            unsafe { set_for_next_request(client, c"fetch.max.bytes", bytes) };
        }
    }
}

unsafe extern "C" {
    fn __real_rd_kafka_buf_new_shadow(
        data: *const c_void,
        size: usize,
        free: *const c_void,
    ) -> *mut c_void;
    fn __real_rd_slice_peek(slice: *mut c_void, at: usize, out: *mut u8, size: usize) -> usize;
    fn rd_slice_reader(slice: *mut c_void, data: *mut *const c_void) -> usize;
}

/// Every batch that has been decompressed passes through here, whatever its codec.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_buf_new_shadow(
    data: *const c_void,
    size: usize,
    free: *const c_void,
) -> *mut c_void {
    RESPONSE.set(RESPONSE.get().map(|r| Response { unpacked: r.unpacked + size, ..r }));
    // SAFETY: the arguments are librdkafka's own.
    unsafe { __real_rd_kafka_buf_new_shadow(data, size, free) }
}

/// Applies the limit between batches. This works because the parser peeks at each batch's format
/// number before it reads the batch, and peeks at nothing else.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_slice_peek(
    slice: *mut c_void,
    at: usize,
    out: *mut u8,
    size: usize,
) -> usize {
    // SAFETY: the arguments are librdkafka's own, so `out` holds a byte once one was read. The
    // pointers in `Response` outlive this thread.
    unsafe {
        let read = __real_rd_slice_peek(slice, at, out, size);
        // Only format 2 is cut short. In older formats a batch has batches inside, and stopping
        // among those would shift offsets.
        let Some(mut response) = RESPONSE.get().filter(|_| read == 1 && *out == 2) else {
            return read;
        };
        let fetch_size = &*response.size;
        let is_full = response.unpacked >= EXPANSION * fetch_size.max;
        if is_full {
            while rd_slice_reader(slice, &mut ptr::null()) > 0 {}
            if !std::mem::replace(&mut response.was_cut, true) {
                fetch_size.resize(response.client, |bytes| bytes / 2);
            }
        } else {
            let mut count = [0; 4];
            __real_rd_slice_peek(slice, at + COUNT_OFFSET, count.as_mut_ptr(), count.len());
            response.unpacked += u32::from_be_bytes(count) as usize * MESSAGE_BYTES;
        }
        RESPONSE.set(Some(response));
        if is_full { 0 } else { read }
    }
}
