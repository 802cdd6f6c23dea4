//! A forward proxy: its address, who goes through it, and the tunnel.

use std::io;
use std::str::FromStr;

use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Pattern, WebOrigin, basic_login};

const MAX_HEAD_BYTES: usize = 16 << 10;

/// It holds a secret, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Proxy {
    /// With no user-info.
    pub(crate) address: Uri,
    pub(crate) login: Option<HeaderValue>,
    /// Origins that are reached without it.
    pub exceptions: Vec<Pattern>,
}

impl FromStr for Proxy {
    /// The end of a sentence about the URL, which never quotes it.
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let url = url.trim();
        let rest = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => rest,
            Some(_) => {
                return Err("does not start with http://, the one kind that the host speaks");
            }
            None => url,
        };
        let (user, address) = rest.rsplit_once('@').map_or((None, rest), |(u, a)| (Some(u), a));
        let address: Uri = format!("http://{address}").parse().map_err(|_| "is not a URL")?;
        if WebOrigin::of(&address).is_none() || address.path() != "/" {
            return Err("has a path, or a bad host or port");
        }
        let login = user.map(|user| {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            let [name, password] =
                [name, password].map(|part| Vec::from_iter(percent_decode_str(part)));
            basic_login(name, password)
        });
        Ok(Self { address, login, exceptions: Vec::new() })
    }
}

impl Proxy {
    pub(crate) fn carries(&self, origin: &WebOrigin) -> bool {
        !self.exceptions.iter().any(|pattern| pattern.matches(origin))
    }

    /// Has the proxy at the other end of `stream` connect it to `target`, a host and a port.
    pub(crate) async fn tunnel(&self, stream: &mut TcpStream, target: &str) -> io::Result<()> {
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n").into_bytes();
        if let Some(login) = &self.login {
            request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
        }
        stream.write_all(&[&request[..], b"\r\n"].concat()).await?;
        // Nothing follows the head of a success, since the client speaks first in the tunnel.
        let mut head = Vec::new();
        while !head.windows(4).any(|window| window == b"\r\n\r\n") {
            if head.len() > MAX_HEAD_BYTES || stream.read_buf(&mut head).await? == 0 {
                return Err(io::Error::other("the proxy gave no HTTP answer"));
            }
        }
        let status = head.get(9..12).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        match status.unwrap_or(0) {
            200..300 => Ok(()),
            407 => Err(io::Error::other(REFUSES_LOGIN)),
            status => {
                Err(io::Error::other(format!("the proxy answers {status} to CONNECT {target}")))
            }
        }
    }
}

pub(crate) const REFUSES_LOGIN: &str =
    "the proxy refuses the login (407); put the user and password into its URL";
