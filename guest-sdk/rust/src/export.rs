//! What `#[handler]` expands to. Nothing here is part of the SDK's interface.

#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_handler {
    ($function:ident) => {};
}

#[cfg(target_family = "wasm")]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_handler {
    ($function:ident) => {
        const _: () = {
            use $crate::export::wit::exports::penstock::handler::single;
            struct Component;
            impl single::Guest for Component {
                fn handle(event: single::Event) -> single::Outcome {
                    $crate::Outcome::from($function(event.into())).into()
                }
            }
    $crate::export::wit::export!(Component with_types_in $crate::export::wit);
        };
    };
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
