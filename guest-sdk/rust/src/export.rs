//! What the handler attributes expand to. Nothing here is part of the SDK's interface.
//!
//! `HANDLE` exists on every target, so that a native build checks the function's signature.

#[doc(hidden)]
#[macro_export]
macro_rules! __export_handler {
    ($handle:expr) => {
        const _: () = {
            const HANDLE: fn($crate::Record) -> $crate::Outcome = $handle;
            #[cfg(not(target_family = "wasm"))]
            let _ = HANDLE;
            #[cfg(target_family = "wasm")]
            const _: () = {
                use $crate::export::wit::exports::penstock::handler::single;
                struct Component;
                impl single::Guest for Component {
                    fn handle(event: single::Event) -> single::Outcome {
                        HANDLE(event.into()).into()
                    }
                }
        $crate::export::wit::export!(Component with_types_in $crate::export::wit);
            };
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export_batch_handler {
    ($handle:expr) => {
        const _: () = {
            const HANDLE: fn(Vec<$crate::Record>) -> Vec<$crate::Outcome> = $handle;
            #[cfg(not(target_family = "wasm"))]
            let _ = HANDLE;
            #[cfg(target_family = "wasm")]
            const _: () = {
                use $crate::export::batch_wit::exports::penstock::handler::batch;
                struct Component;
                impl batch::Guest for Component {
                    fn handle(events: Vec<batch::Event>) -> Vec<batch::Outcome> {
                        let outcomes = HANDLE(events.into_iter().map(Into::into).collect());
                        outcomes.into_iter().map(Into::into).collect()
                    }
                }
                $crate::export::batch_wit::export_batch!(Component with_types_in $crate::export::batch_wit);
            };
        };
    };
}

#[cfg(target_family = "wasm")]
pub mod batch_wit {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "batch-handler",
        pub_export_macro: true,
        export_macro_name: "export_batch",
        with: { "penstock:handler/types@1.0.0": crate::export::wit::penstock::handler::types },
    });
}

#[cfg(target_family = "wasm")]
pub mod wit {
    wit_bindgen::generate!({ path: "../../wit", world: "handler", pub_export_macro: true });

    use self::penstock::handler::types;

    impl From<types::Event> for crate::Record {
        fn from(event: types::Event) -> Self {
            let header = |types::Header { name, value }| crate::Header { name, value };
            Self {
                topic: event.topic,
                topic_id: event.topic_id,
                partition: event.partition,
                offset: event.offset,
                timestamp_ms: event.timestamp_ms,
                key: event.key,
                value: event.value,
                headers: event.headers.into_iter().map(header).collect(),
                attempt: event.attempt,
            }
        }
    }

    impl From<crate::Outcome> for types::Outcome {
        fn from(outcome: crate::Outcome) -> Self {
            let verdict = match outcome.verdict {
                crate::Verdict::Ack => types::Verdict::Ack,
                crate::Verdict::Retry { reason, after, throttled } => {
                    let after_ms =
                        after.map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX));
                    types::Verdict::Retry(types::Redelivery { reason, after_ms, throttled })
                }
                crate::Verdict::Reject { reason } => types::Verdict::Reject(reason),
            };
            Self { verdict, outputs: outcome.outputs.into_iter().map(Into::into).collect() }
        }
    }

    impl From<crate::Output> for types::Output {
        fn from(output: crate::Output) -> Self {
            let crate::Output { topic, partition, timestamp_ms, key, value, headers } = output;
            let headers = headers
                .into_iter()
                .map(|crate::Header { name, value }| types::Header { name, value });
            Self { topic, partition, timestamp_ms, key, value, headers: headers.collect() }
        }
    }
}
