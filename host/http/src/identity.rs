//! A client certificate with its key.

use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::SslRef;
use openssl::x509::X509;

use crate::parse_authorities;

#[derive(Clone)]
pub struct Identity {
    /// The certificate, and then those of its issuers.
    chain: Vec<X509>,
    key: PKey<Private>,
}

/// The certificate settles which key it is.
impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.chain == other.chain
    }
}

impl Identity {
    /// From the text of two PEM files. The error is a problem and its fix.
    pub fn new(chain: &str, key: &str, password: &str) -> Result<Self, [&'static str; 2]> {
        let chain = parse_authorities(chain)
            .ok_or(["`cert_file` holds no certificate", "give a PEM file"])?;
        // With no password at all, OpenSSL would ask for one on the terminal.
        let key = PKey::private_key_from_pem_passphrase(
            key.as_bytes(),
            password.replace('\0', "").as_bytes(),
        );
        let key = key.map_err(|_| {
            [
                "there is no private key that opens",
                "give `key_file` in PEM, and `key_password` if it has one",
            ]
        })?;
        if !chain[0].public_key().is_ok_and(|public| public.public_eq(&key)) {
            return Err([
                "the key is not that of the file's first certificate",
                "give the two that belong together",
            ]);
        }
        Ok(Self { chain, key })
    }

    pub(crate) fn present(&self, connection: &mut SslRef) -> Result<(), ErrorStack> {
        connection.set_certificate(&self.chain[0])?;
        connection.set_private_key(&self.key)?;
        self.chain[1..].iter().try_for_each(|issuer| connection.add_chain_cert(issuer.clone()))
    }
}
