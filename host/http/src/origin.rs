//! Where a request goes, and the entries of `allow_http`.

use std::fmt;
use std::str::FromStr;

use http::Uri;

/// The scheme, host and port of a URL.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct WebOrigin {
    pub(crate) secure: bool,
    /// In lower case. An IPv6 address keeps its brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

/// An entry of `allow_http`: an origin whose host may be `*`, or start with `*.`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Pattern(WebOrigin);

impl WebOrigin {
    /// The URL's origin. `None` unless it is HTTP or HTTPS, and also if two parsers could disagree
    /// on its destination, as when it has user-info.
    pub fn of(uri: &Uri) -> Option<Self> {
        let secure = match uri.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let authority = uri.authority()?;
        let host = authority.host();
        let port = match authority.as_str().strip_prefix(host)? {
            "" => usual_port(secure),
            rest if rest.contains('@') => return None,
            _ => authority.port_u16()?,
        };
        let legal = |c: u8| c.is_ascii_alphanumeric() || b"-._*[]:".contains(&c);
        (!host.is_empty() && host.bytes().all(legal)).then(|| Self {
            secure,
            host: host.to_ascii_lowercase(),
            port,
        })
    }

    pub fn is_secure(&self) -> bool {
        self.secure
    }

    fn authority(&self) -> String {
        match self.port == usual_port(self.secure) {
            true => self.host.clone(),
            false => format!("{}:{}", self.host, self.port),
        }
    }
}

fn usual_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

impl fmt::Display for WebOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.secure { "https" } else { "http" }, self.authority())
    }
}

impl Pattern {
    /// The one origin that it names, unless it has a wildcard.
    pub fn exact(&self) -> Option<&WebOrigin> {
        (!self.0.host.starts_with('*')).then_some(&self.0)
    }

    pub fn matches(&self, origin: &WebOrigin) -> bool {
        let host = match self.0.host.strip_prefix('*') {
            Some(suffix) => origin.host.ends_with(suffix) && origin.host != suffix,
            None => origin.host == self.0.host,
        };
        host && (origin.secure, origin.port) == (self.0.secure, self.0.port)
    }
}

impl FromStr for Pattern {
    /// The end of a sentence about the entry, such as "is not a URL". It never quotes the entry,
    /// since a URL may hold a secret.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri: Uri = text.trim().to_ascii_lowercase().parse().map_err(|_| "is not a URL")?;
        if uri.scheme().is_none() {
            return Err("does not start with https:// or http://");
        }
        let origin = WebOrigin::of(&uri)
            .ok_or("has user-info, a bad host or port, or a scheme other than https and http")?;
        if uri.path() != "/" || uri.query().is_some() {
            return Err("has a path, and only whole origins can be allowed");
        }
        let fixed = origin.host.strip_prefix("*.").unwrap_or(&origin.host);
        if origin.host != "*" && (fixed.is_empty() || fixed.contains('*')) {
            return Err("has a wildcard that is not the whole first label");
        }
        Ok(Self(origin))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(pattern: &str, url: &str) -> bool {
        let pattern: Pattern = pattern.parse().unwrap();
        WebOrigin::of(&url.parse().unwrap()).is_some_and(|origin| pattern.matches(&origin))
    }

    #[test]
    fn scheme_host_and_port_must_all_match() {
        assert!(allows("HTTPS://API.example.com/", "https://api.EXAMPLE.com:443/a?b"));
        assert!(allows("http://[::1]:81", "http://[::1]:81/"));
        for url in [
            "http://api.example.com:443/",
            "https://api.example.com:444/",
            "https://api.example.com:99999/",
            "https://api.example.com.example.net/",
            "https://api.example.com@example.net/",
            "https://api.example.com:443@api.example.com/",
            "https://user@api.example.com/",
        ] {
            assert!(!allows("https://api.example.com", url), "{url}");
        }
    }

    #[test]
    fn a_wildcard_stands_for_whole_labels() {
        assert!(allows("https://*.example.com", "https://a.b.example.com/"));
        assert!(!allows("https://*.example.com", "https://example.com/"));
        assert!(!allows("https://*.example.com", "https://badexample.com/"));
        assert!(
            allows("https://*", "https://example.net/")
                && !allows("https://*", "https://example.net:8443/")
        );
    }

    #[test]
    fn an_entry_that_is_no_origin_is_refused() {
        for entry in [
            "example.com",
            "*",
            "ftp://a",
            "https://a/v1",
            "https://u:p@a",
            "https://*a.com",
            "https://a.*",
            "https://",
        ] {
            assert!(entry.parse::<Pattern>().is_err(), "{entry}");
        }
    }
}
