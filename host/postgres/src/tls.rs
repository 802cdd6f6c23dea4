//! TLS, checked as far as `sslmode` asks.

use std::path::Path;
use std::pin::Pin;

use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::ssl::{self, SslContext, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::X509VerifyResult;
use openssl::x509::verify::X509CheckFlags;
use tokio_openssl::SslStream;

use crate::address::{Ssl, SslMode};
use crate::connection::Stream;
use crate::error::Error;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Also returns the digest of the server's certificate, to which a login can be bound.
pub async fn start(
    plain: Box<dyn Stream>,
    settings: &Ssl,
    host: &str,
) -> Result<(Box<dyn Stream>, Option<Vec<u8>>), Error> {
    let stream = session(settings, host).and_then(|ssl| Ok(SslStream::new(ssl, plain)?));
    let mut stream =
        stream.map_err(|error| Error::Lost(format!("TLS cannot be set up: {error}")))?;
    if let Err(error) = Pin::new(&mut stream).connect().await {
        let verdict = Some(stream.ssl().verify_result())
            .filter(|it| verifies(settings) && *it != X509VerifyResult::OK);
        return Err(Error::Lost(match verdict {
            Some(verdict) => {
                format!("its certificate is not trusted: {verdict}; check `host` and `sslrootcert`")
            }
            None => format!("TLS failed: {error}"),
        }));
    }
    let digest = stream.ssl().peer_certificate().and_then(|certificate| {
        let kind =
            match certificate.signature_algorithm().object().nid().signature_algorithms()?.digest {
                Nid::MD5 | Nid::SHA1 => MessageDigest::sha256(),
                other => MessageDigest::from_nid(other)?,
            };
        Some(certificate.digest(kind).ok()?.to_vec())
    });
    Ok((Box::new(stream), digest))
}

/// As with libpq, an authority that is given is checked in any mode.
fn verifies(settings: &Ssl) -> bool {
    settings.root.is_some() || settings.mode >= SslMode::VerifyCa
}

fn session(settings: &Ssl, host: &str) -> Result<ssl::Ssl, Failure> {
    let unusable = |path: &Path, why: &str| format!("{} {why}", path.display());
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    context.set_mode(ssl::SslMode::ACCEPT_MOVING_WRITE_BUFFER | ssl::SslMode::ENABLE_PARTIAL_WRITE);
    context.set_read_ahead(true);
    context.set_verify(if verifies(settings) { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
    match &settings.root {
        Some(root) => context
            .set_ca_file(root)
            .map_err(|_| unusable(root, "is no readable PEM file of certificates"))?,
        None if verifies(settings) => context.set_default_verify_paths()?,
        None => {}
    }
    if let Some([chain, key]) = &settings.identity {
        context
            .set_certificate_chain_file(chain)
            .map_err(|_| unusable(chain, "is no readable PEM file of certificates"))?;
        let pem = std::fs::read(key)
            .map_err(|error| unusable(key, &format!("cannot be read: {error}")))?;
        let opened = PKey::private_key_from_pem_passphrase(&pem, settings.key_password.as_bytes());
        let set = opened.and_then(|key| context.set_private_key(&key));
        set.map_err(|_| {
            unusable(key, "has no key in PEM that opens with `sslpassword` and fits `sslcert`")
        })?;
    }
    let (mut ssl, ip) = (ssl::Ssl::new(&context.build())?, host.parse().ok());
    if ip.is_none() {
        ssl.set_hostname(host)?;
    }
    if settings.mode == SslMode::VerifyFull {
        let check = ssl.param_mut();
        check.set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
        match ip {
            Some(ip) => check.set_ip(ip)?,
            None => check.set_host(host)?,
        }
    }
    Ok(ssl)
}
