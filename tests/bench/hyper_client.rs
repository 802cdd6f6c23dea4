//! The limit for HTTP calls: hyper's pooled client and nothing else. It speaks the peers' protocol.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use http_body_util::{BodyExt, Empty};
use hyper::Uri;
use hyper::body::Bytes;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::task::JoinSet;

pub fn serve() {
    println!("{}", json!({"event": "ready", "version": "hyper"}));
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let mut commands = std::io::stdin().lines().map_while(Result::ok);
    while let Some(start) = commands.next() {
        let handled = runtime.block_on(request(serde_json::from_str(&start).expect("a command")));
        println!("{}", json!({"event": "done"}));
        commands.next();
        println!("{}", json!({"event": "stopped", "handled": handled}));
    }
}

async fn request(job: Value) -> u64 {
    let number = |name: &str| job[name].as_u64().expect("a number");
    let url: Uri = job["url"].as_str().and_then(|url| url.parse().ok()).expect("a URL");
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let client = Client::builder(TokioExecutor::new()).build::<_, Empty<Bytes>>(connector);
    println!("{}\n{}", json!({"event": "started"}), json!({"event": "first"}));
    let (begun, wanted, mut callers) =
        (Arc::new(AtomicU64::new(0)), number("records"), JoinSet::new());
    for _ in 0..number("concurrency") {
        let (client, url, begun) = (client.clone(), url.clone(), begun.clone());
        callers.spawn(async move {
            let mut handled = 0;
            while begun.fetch_add(1, Relaxed) < wanted {
                let response = client.get(url.clone()).await.expect("a response");
                assert!(response.status().is_success());
                response.collect().await.expect("a body");
                handled += 1;
            }
            handled
        });
    }
    callers.join_all().await.into_iter().sum()
}
