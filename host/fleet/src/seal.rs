//! Every message is encrypted and signed with a key that comes from `admin.token`. So the right to write
//! to a fleet's topics is not enough to deploy, and the right to read them shows no code and no record.
//! This is a stored format, laid out in `docs/formats.md`.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use openssl::hash::MessageDigest;
use openssl::pkcs5::pbkdf2_hmac;
use openssl::sha::sha256;
use openssl::symm::{Cipher, decrypt_aead, encrypt_aead};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FORMAT: u8 = 1;
/// Below what a topic takes by default.
pub const MAX_MESSAGE_BYTES: usize = 900 << 10;
const MAX_JSON_BYTES: u64 = 64 << 20;
/// Slows down whoever reads a topic and guesses at the token.
const ROUNDS: usize = 100_000;
/// Each message has a key of its own, so the nonce need not vary.
const NONCE: [u8; 12] = [0; 12];

/// Why a message is ignored.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("it is forged or damaged, or its host has another `admin.token`")]
    Unsigned,
    #[error("it is larger than any that a host writes")]
    TooLarge,
    #[error("it is signed, but not understood, so a newer Penstock may have written it")]
    Unknown,
    #[error("it is a replay, or older than what is known")]
    Old,
    #[error("it is a replay, or its host's clock is over 10 minutes off")]
    OutOfTime,
    #[error("it deletes what is still needed")]
    Deletion,
}

/// One for each token, the present one first. Elsewhere a key is known by its place here.
pub struct Keys(Vec<[u8; 32]>);

impl Keys {
    pub fn new(fleet: &str, tokens: &[String]) -> Self {
        let derive = |token: &String| {
            let (salt, mut key) = (format!("penstock fleet {fleet}"), [0; 32]);
            pbkdf2_hmac(
                token.as_bytes(),
                salt.as_bytes(),
                ROUNDS,
                MessageDigest::sha256(),
                &mut key,
            )
            .expect("OpenSSL has SHA-256");
            key
        };
        Self(tokens.iter().map(derive).collect())
    }

    /// By these, hosts tell each other which keys they accept.
    pub fn ids(&self) -> Vec<String> {
        self.0.iter().map(|key| hex::encode(&sha256(key)[..8])).collect()
    }

    /// `name` is the message's key in Kafka, which the signature covers.
    pub fn seal(&self, key: usize, name: &str, content: &[u8]) -> Vec<u8> {
        let (salt, mut tag) = (random::<16>(), [0; 16]);
        let (cipher, key) = (Cipher::aes_256_gcm(), message_key(&self.0[key], &salt));
        let hidden = encrypt_aead(cipher, &key, Some(&NONCE), name.as_bytes(), content, &mut tag);
        [&[FORMAT][..], &salt, &hidden.expect("OpenSSL has AES"), &tag].concat()
    }

    /// Returns the key that fits, and the content.
    pub fn open(&self, name: &str, value: &[u8]) -> Result<(usize, Vec<u8>), Flaw> {
        if value.len() > MAX_MESSAGE_BYTES {
            return Err(Flaw::TooLarge);
        }
        let open = |(place, key)| {
            let (salt, rest) = value.strip_prefix(&[FORMAT])?.split_first_chunk()?;
            let (hidden, tag) = rest.split_last_chunk::<16>()?;
            let (cipher, key) = (Cipher::aes_256_gcm(), message_key(key, salt));
            Some((
                place,
                decrypt_aead(cipher, &key, Some(&NONCE), name.as_bytes(), hidden, tag).ok()?,
            ))
        };
        self.0.iter().enumerate().find_map(open).ok_or(Flaw::Unsigned)
    }
}

/// Whether some other key might open it.
pub fn looks_sealed(value: &[u8]) -> bool {
    value.first() == Some(&FORMAT) && (33..=MAX_MESSAGE_BYTES).contains(&value.len())
}

fn message_key(key: &[u8; 32], salt: &[u8; 16]) -> [u8; 32] {
    sha256(&[&key[..], salt].concat())
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    openssl::rand::rand_bytes(&mut bytes).expect("the system has randomness");
    bytes
}

/// The content of every message but a chunk is deflated JSON.
pub fn pack(value: &impl Serialize) -> Vec<u8> {
    let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
    let json = serde_json::to_vec(value).expect("plain data");
    packer.write_all(&json).and_then(|()| packer.finish()).expect("writing to memory cannot fail")
}

pub fn unpack<T: DeserializeOwned>(content: &[u8]) -> Result<T, Flaw> {
    let mut json = Vec::new();
    let read = DeflateDecoder::new(content).take(MAX_JSON_BYTES).read_to_end(&mut json);
    read.ok().and_then(|_| serde_json::from_slice(&json).ok()).ok_or(Flaw::Unknown)
}
