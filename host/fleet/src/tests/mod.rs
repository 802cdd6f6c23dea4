mod control;
mod logbook;
mod peers;

use std::sync::LazyLock;

use crate::seal::Keys;

const TOKEN: &str = "fixture-token-0123456789";

/// Deriving a key is slow on purpose, so the tests share these.
static KEYS: LazyLock<Keys> =
    LazyLock::new(|| Keys::new("payments", &[TOKEN.into(), "an-earlier-token-0123".into()]));
