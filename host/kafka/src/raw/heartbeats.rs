//! Makes a KIP-848 member ask for its assignment again after a heartbeat that got no answer.
//!
//! The broker sends each assignment once, and repeats it only in answer to a *full* heartbeat.
//! librdkafka sends one after a broken connection, but not after a timeout or the rarer errors that
//! lose an answer. A member that missed its assignment that way would stall the rebalance, leave
//! partitions unread, or be fenced. The client has no hook for this, so the `penstock` binary is
//! linked with one of its functions wrapped (see `host/cli/build.rs`), and those errors are passed
//! on as a broken connection.

use std::ffi::c_void;

use sys::rd_kafka_resp_err_t::{
    RD_KAFKA_RESP_ERR__AUTHENTICATION as LOGIN_FAILED, RD_KAFKA_RESP_ERR__BAD_MSG as BAD_FRAME,
    RD_KAFKA_RESP_ERR__TIMED_OUT as TIMED_OUT, RD_KAFKA_RESP_ERR__TRANSPORT as BROKEN_CONNECTION,
};

use super::sys;

/// Something of librdkafka's that is only passed on.
type Opaque = *mut c_void;
type OnAnswer =
    unsafe extern "C" fn(Opaque, Opaque, sys::rd_kafka_resp_err_t, Opaque, Opaque, Opaque);

/// `rd_kafka_replyq_t`, which is passed by value.
#[repr(C)]
struct ReplyQueue {
    queue: Opaque,
    version: i32,
}

unsafe extern "C" {
    fn __real_rd_kafka_broker_buf_enq_replyq(
        broker: Opaque,
        request: Opaque,
        queue: ReplyQueue,
        on_answer: Option<OnAnswer>,
        context: Opaque,
    );
    fn rd_kafka_cgrp_handle_ConsumerGroupHeartbeat(
        client: Opaque,
        broker: Opaque,
        error: sys::rd_kafka_resp_err_t,
        answer: Opaque,
        request: Opaque,
        context: Opaque,
    );
}

/// Requests are queued through here, each with the function that is to handle its answer.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_broker_buf_enq_replyq(
    broker: Opaque,
    request: Opaque,
    queue: ReplyQueue,
    on_answer: Option<OnAnswer>,
    context: Opaque,
) {
    let heartbeats: OnAnswer = rd_kafka_cgrp_handle_ConsumerGroupHeartbeat;
    let on_answer = match on_answer {
        Some(handler) if std::ptr::fn_addr_eq(handler, heartbeats) => {
            Some(on_heartbeat_answer as OnAnswer)
        }
        other => other,
    };
    // SAFETY: the arguments are librdkafka's own, or a handler of the same type.
    unsafe { __real_rd_kafka_broker_buf_enq_replyq(broker, request, queue, on_answer, context) }
}

unsafe extern "C" fn on_heartbeat_answer(
    client: Opaque,
    broker: Opaque,
    error: sys::rd_kafka_resp_err_t,
    answer: Opaque,
    request: Opaque,
    context: Opaque,
) {
    let error = match error {
        TIMED_OUT | BAD_FRAME | LOGIN_FAILED => BROKEN_CONNECTION,
        other => other,
    };
    // SAFETY: the arguments are librdkafka's own, and with any error it reads no answer.
    unsafe {
        rd_kafka_cgrp_handle_ConsumerGroupHeartbeat(client, broker, error, answer, request, context)
    }
}
