use std::net::TcpListener;
use std::pin::Pin;

use hyper_util::rt::TokioIo;
use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslAcceptor, SslMethod};
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509Name};

use super::*;

#[tokio::test]
async fn a_wildcard_never_dials_a_private_address() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let allowed = vec![format!("http://*:{port}").parse().unwrap()];
    let policy = Policy { allowed, ..Policy::default() };
    let loopback: Lookup = |_| Box::pin(async { Ok(vec![([127, 0, 0, 1], 0).into()]) });
    let client = Client::with_lookup(policy, loopback).unwrap();
    for host in ["hooks.example.com", "127.0.0.1", "[::ffff:127.0.0.1]", "2130706433"] {
        let request = Request::get(format!("http://{host}:{port}/")).body(Body::default()).unwrap();
        assert!(matches!(client.send(request, None, None).await, Err(Error::Private(_))), "{host}");
    }
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_proxy_is_given_the_address_that_was_checked_and_never_a_private_one() {
    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let policy = Policy {
        allowed: vec!["https://*".parse().unwrap(), "http://*".parse().unwrap()],
        proxy: Some(proxy.local_addr().unwrap().to_string().parse().unwrap()),
        ..Policy::default()
    };
    let lookup: Lookup = |name| {
        let address = if name.as_str() == "inner.test" { [10, 0, 0, 1] } else { [203, 0, 113, 7] };
        Box::pin(async move { Ok(vec![(address, 0).into()]) })
    };
    let client = Client::with_lookup(policy, lookup).unwrap();
    for (scheme, port) in [("https", 443), ("http", 80)] {
        let get = |host| {
            let request = Request::get(format!("{scheme}://{host}/")).body(Body::default());
            client.send(request.unwrap(), None, None)
        };
        assert!(matches!(get("inner.test").await, Err(Error::Private(_))));
        // This proxy reads the request and hangs up, so nothing is ever sent on.
        let first_line = async {
            let stream = tokio::io::BufReader::new(proxy.accept().await.unwrap().0);
            tokio::io::AsyncBufReadExt::lines(stream).next_line().await.unwrap().unwrap()
        };
        let (_, line) = tokio::join!(get("outer.test"), first_line);
        assert_eq!(line, format!("CONNECT 203.0.113.7:{port} HTTP/1.1"));
    }
}

/// TLS that chooses HTTP/2, and its certificate for 127.0.0.1.
fn http2_over_tls() -> Result<(SslAcceptor, X509), ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
    let (mut name, mut certificate) = (X509Name::builder()?, X509::builder()?);
    name.append_entry_by_text("CN", "test")?;
    let name = name.build();
    certificate.set_version(2)?;
    certificate.set_subject_name(&name)?;
    certificate.set_issuer_name(&name)?;
    certificate.set_not_before(&*Asn1Time::from_unix(0)?)?;
    certificate.set_not_after(&*Asn1Time::days_from_now(1)?)?;
    certificate.set_pubkey(&key)?;
    let context = certificate.x509v3_context(None, None);
    let address = SubjectAlternativeName::new().ip("127.0.0.1").build(&context)?;
    certificate.append_extension(address)?;
    certificate.sign(&key, MessageDigest::sha256())?;
    let certificate = certificate.build();
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
    tls.set_certificate(&certificate)?;
    tls.set_private_key(&key)?;
    tls.set_alpn_select_callback(|_, _| Ok(b"h2"));
    Ok((tls.build(), certificate))
}

/// Sends a request while another fills the only connection, which the server then retires.
/// Returns the body that a second connection brought to the server.
async fn behind_a_retired_connection(method: Method, body: &'static str) -> Result<Bytes, Error> {
    let (tls, certificate) = http2_over_tls().unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let (allowed, authorities) = (vec![url.parse().unwrap()], vec![certificate]);
    let client = Client::new(Policy { allowed, authorities, ..Policy::default() }).unwrap();
    let send = |method: Method, body: &'static str| {
        let request = Request::builder().method(method).uri(&url).body(whole(body.into()));
        client.send(request.unwrap(), None, None)
    };
    let accept = async || {
        let socket = TokioIo::new(listener.accept().await.unwrap().0);
        let mut stream =
            hyper_openssl::SslStream::new(Ssl::new(tls.context()).unwrap(), socket).unwrap();
        Pin::new(&mut stream).accept().await.unwrap();
        let mut server = h2::server::Builder::new();
        let server = server.max_concurrent_streams(1).handshake::<_, Bytes>(TokioIo::new(stream));
        let mut connection = server.await.unwrap();
        let (request, respond) = connection.accept().await.unwrap().unwrap();
        (connection, request, respond)
    };
    let queued = tokio::sync::Notify::new();
    let server = async {
        let (mut first, _request, mut respond) = accept().await;
        let _unfinished = respond.send_response(Response::new(()), false).unwrap();
        tokio::select! { () = queued.notified() => {}, _ = first.accept() => unreachable!() }
        first.graceful_shutdown();
        tokio::spawn(async move { first.accept().await });
        let (mut second, request, mut respond) = accept().await;
        tokio::spawn(async move { second.accept().await });
        let echo = request.into_body().data().await.transpose().unwrap().unwrap_or_default();
        respond.send_response(Response::new(()), false).unwrap().send_data(echo, true).unwrap();
        std::future::pending().await
    };
    let requests = async {
        let _unfinished = send(Method::GET, "").await.unwrap();
        let let_it_queue = async {
            // That takes no I/O, only a few turns of this thread's tasks.
            for _ in 0..10 {
                tokio::task::yield_now().await;
            }
            queued.notify_one();
        };
        let (response, ()) = tokio::join!(send(method, body), let_it_queue);
        Ok(response?.into_body().collect().await?.to_bytes())
    };
    tokio::select! { result = requests => result, never = server => never }
}

#[tokio::test]
async fn a_request_that_waits_on_a_retired_connection_goes_again_if_it_is_idempotent() {
    assert_eq!(behind_a_retired_connection(Method::GET, "").await.unwrap(), "");
    assert_eq!(behind_a_retired_connection(Method::PUT, "paid").await.unwrap(), "paid");
    let error = behind_a_retired_connection(Method::POST, "pay").await.unwrap_err();
    assert!(error.to_string().contains("connection closed"), "{error}");
}
