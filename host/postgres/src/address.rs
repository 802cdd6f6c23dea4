//! Where a database is and how to log in, from a connection string and libpq's variables.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::conninfo::{self, Fault, fault};

/// Each key, with the variable that stands in for it.
const KEYS: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("application_name", "PGAPPNAME"),
    ("options", "PGOPTIONS"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslpassword", ""),
];
/// They would have libpq choose another server, or demand more of it.
const UNSUPPORTED: [&str; 5] =
    ["PGSERVICE", "PGHOSTADDR", "PGSSLCRL", "PGREQUIRESSL", "PGREQUIREAUTH"];
/// The host watches over silent links itself, and the rest would change nothing.
const IGNORED: [&str; 9] = [
    "client_encoding",
    "fallback_application_name",
    "sslcompression",
    "sslsni",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
];
const SSL_MODES: [(&str, SslMode); 6] = [
    ("prefer", SslMode::Prefer),
    ("disable", SslMode::Disable),
    ("allow", SslMode::Allow),
    ("require", SslMode::Require),
    ("verify-ca", SslMode::VerifyCa),
    ("verify-full", SslMode::VerifyFull),
];
const NEEDS: [(&str, Option<bool>); 3] =
    [("prefer", None), ("disable", Some(false)), ("require", Some(true))];
const WRITABLE: [(&str, Option<bool>); 6] = [
    ("any", None),
    ("prefer-standby", None),
    ("read-write", Some(true)),
    ("primary", Some(true)),
    ("read-only", Some(false)),
    ("standby", Some(false)),
];

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Address {
    /// Tried in order.
    pub(crate) servers: Vec<Server>,
    pub(crate) database: String,
    pub(crate) user: String,
    pub(crate) password: Option<String>,
    /// Its whole text is the password. Like the other files, it is read for each new connection.
    pub password_file: Option<PathBuf>,
    pub(crate) passfile: Option<PathBuf>,
    pub(crate) connect_timeout: Duration,
    pub(crate) application_name: String,
    pub(crate) options: Option<String>,
    /// Whether the server has to take writes, or must not.
    pub(crate) writable: Option<bool>,
    /// Whether the login has to be bound to the TLS session, or must not be.
    pub(crate) channel_binding: Option<bool>,
    pub(crate) ssl: Ssl,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Ssl {
    pub mode: SslMode,
    /// `None` for the system's authorities.
    pub root: Option<PathBuf>,
    pub identity: Option<[PathBuf; 2]>,
    pub key_password: String,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

struct Given<'a> {
    pairs: BTreeMap<String, String>,
    env: &'a dyn Fn(&str) -> Option<String>,
}

impl Address {
    /// The error is a problem and its fix.
    pub fn parse(text: &str, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Fault> {
        let given = Given::new(text, env)?;
        if let Some(name) =
            UNSUPPORTED.iter().find(|name| env(name).is_some_and(|it| !it.is_empty()))
        {
            return fault(
                &format!("{name} is set, which is not supported"),
                "unset it, and put what it says in the URL",
            );
        }
        // Errors show these three.
        for key in ["host", "user", "dbname"] {
            let value = given.get(key).unwrap_or_default().to_lowercase();
            if value.contains("password=")
                || value.contains("://")
                || (key == "user" && value.contains(':'))
            {
                return fault(
                    &format!("its {key} seems to hold a password or a URL"),
                    "correct what parts it from the rest; a URL's parameters begin with ?, and pairs have spaces between them",
                );
            }
        }
        let user = given.get("user").or_else(|| env("USER"));
        let user = user.map_or_else(|| fault("it names no user", "add one"), Ok)?;
        let Ok(seconds) = given.get("connect_timeout").map_or(Ok(0), |text| text.parse::<u16>())
        else {
            return fault("its connect_timeout is no number", "give seconds");
        };
        Ok(Self {
            servers: given.servers()?,
            database: given.get("dbname").unwrap_or_else(|| user.clone()),
            user,
            password: given.get("password"),
            password_file: None,
            passfile: given.get("passfile").map(PathBuf::from).or_else(|| given.in_home(".pgpass")),
            connect_timeout: Duration::from_secs(if seconds == 0 { 10 } else { seconds.into() }),
            application_name: given
                .get("application_name")
                .unwrap_or_else(|| "penstock".to_owned()),
            options: given.get("options"),
            writable: given.choice("target_session_attrs", &WRITABLE)?,
            channel_binding: given.choice("channel_binding", &NEEDS)?,
            ssl: given.ssl()?,
        })
    }
}

impl<'a> Given<'a> {
    fn new(text: &str, env: &'a dyn Fn(&str) -> Option<String>) -> Result<Self, Fault> {
        let (mut pairs, mut may_be_secret) = (BTreeMap::new(), false);
        for (key, value) in conninfo::parse(text)? {
            let (key, value) = match (&*key, &*value) {
                _ if value.contains('\0') => return fault("it has a NUL", "remove that"),
                ("ssl", "true") => ("sslmode".to_owned(), "require".to_owned()),
                ("gssencmode", "disable" | "prefer") => continue,
                (key, _) if IGNORED.contains(&key) => continue,
                (name, _) if KEYS.iter().all(|known| known.0 != name) => {
                    let is_plain = !may_be_secret
                        && !value.contains('@')
                        && name.bytes().all(|c| c.is_ascii_alphabetic() || c == b'_');
                    let problem = if is_plain {
                        format!("it has the unknown key {name}")
                    } else {
                        "it has an unknown key".to_owned()
                    };
                    return fault(
                        &problem,
                        &format!(
                            "remove it; the keys are {}",
                            KEYS.map(|known| known.0).join(", ")
                        ),
                    );
                }
                _ => (key, value),
            };
            may_be_secret = key.ends_with("password");
            pairs.extend((!value.is_empty()).then_some((key, value)));
        }
        Ok(Self { pairs, env })
    }

    fn get(&self, key: &str) -> Option<String> {
        let variable =
            || (self.env)(KEYS.iter().find(|known| known.0 == key && !known.1.is_empty())?.1);
        self.pairs.get(key).cloned().or_else(variable).filter(|value| !value.is_empty())
    }

    /// The first is the default.
    fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T, Fault> {
        let word = self.get(key).unwrap_or_else(|| choices[0].0.to_owned());
        let words = || Vec::from_iter(choices.iter().map(|choice| choice.0)).join(", ");
        let found = choices.iter().find(|choice| choice.0 == word);
        found.map_or_else(
            || fault(&format!("its {key} is not known"), &format!("use one of {}", words())),
            |it| Ok(it.1),
        )
    }

    fn in_home(&self, file: &str) -> Option<PathBuf> {
        Some(PathBuf::from((self.env)("HOME")?).join(file))
    }

    fn servers(&self) -> Result<Vec<Server>, Fault> {
        let [hosts, ports] = ["host", "port"].map(|key| self.get(key).unwrap_or_default());
        let ports = ports
            .split(',')
            .map(|port| if port.is_empty() { Ok(5432) } else { port.trim().parse() });
        match ports.collect::<Result<Vec<u16>, _>>() {
            Ok(ports) if ports.len() == 1 || ports.len() == hosts.split(',').count() => {
                let host = |host: &str| {
                    if host.is_empty() { "/var/run/postgresql" } else { host }.trim().to_owned()
                };
                let servers = hosts.split(',').zip(ports.into_iter().cycle());
                Ok(servers.map(|(name, port)| Server { host: host(name), port }).collect())
            }
            _ => fault(
                "its ports are not one number, or one for each host",
                "correct them; in a URL, write a / within a password as %2F",
            ),
        }
    }

    fn ssl(&self) -> Result<Ssl, Fault> {
        let usual =
            |file: &str| self.in_home(&format!(".postgresql/{file}")).filter(|path| path.exists());
        let file = |key, name| self.get(key).map(PathBuf::from).or_else(|| usual(name));
        let (mut mode, mut root) =
            (self.choice("sslmode", &SSL_MODES)?, file("sslrootcert", "root.crt"));
        if root.take_if(|root| root.as_os_str() == "system").is_some() {
            if self.get("sslmode").is_some() && mode != SslMode::VerifyFull {
                return fault(
                    "sslrootcert=system proves nothing unless the server's name is checked",
                    "use sslmode=verify-full",
                );
            }
            mode = SslMode::VerifyFull;
        } else if mode == SslMode::VerifyCa && root.is_none() {
            return fault(
                "sslmode=verify-ca has no authority to check against",
                "add sslrootcert, or use verify-full",
            );
        }
        let identity = file("sslcert", "postgresql.crt")
            .map(|cert| [cert.clone(), file("sslkey", "postgresql.key").unwrap_or(cert)]);
        Ok(Ssl { mode, root, identity, key_password: self.get("sslpassword").unwrap_or_default() })
    }
}

impl Server {
    pub fn is_local(&self) -> bool {
        self.host.starts_with('/')
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Address, Fault> {
        let env = [("PGPASSWORD", "from env"), ("PGPORT", "7"), ("USER", "me")];
        Address::parse(text, &|name| env.iter().find(|it| it.0 == name).map(|it| it.1.to_owned()))
    }

    fn summary(text: &str) -> String {
        let Address { servers, database, user, password, ssl, .. } = parse(text).unwrap();
        let servers = Vec::from_iter(servers.iter().map(Server::to_string)).join(" ");
        format!("{user}|{}|{servers}|{database}|{:?}", password.unwrap(), ssl.mode)
    }

    #[test]
    fn a_connection_string_means_what_it_does_to_libpq() {
        for (text, expected) in [
            ("postgres://u:p%2Fw@h:1/d?sslmode=verify-full\n", "u|p/w|h:1|d|VerifyFull"),
            ("postgresql://u:a@b?c#d@[::1]:1,h2/d", "u|a@b?c#d|::1:1 h2:5432|d|Prefer"),
            ("postgres:///d?host=/tmp&ssl=true", "me|from env|/tmp:7|d|Require"),
            (
                "postgres://%2Ftmp/?sslrootcert=system&keepalives=1",
                "me|from env|/tmp:7|me|VerifyFull",
            ),
            (
                r"host=a,b  user = u password='it\'s a://b' sslmode=disable",
                "u|it's a://b|a:7 b:7|u|Disable",
            ),
        ] {
            assert_eq!(summary(text), expected, "{text}");
        }
    }

    #[test]
    fn a_bad_one_is_refused_with_no_part_of_its_password() {
        for (text, cause) in [
            ("jdbc:postgresql://h/d?password=hunter", "does not begin with"),
            ("\"postgres://u:hunter@h/d\"", "does not begin with"),
            ("postgres://u:hunter/2@h/d", "has an @"),
            ("postgres://u:hunter/?hunter=2@h/d", "unknown key"),
            ("postgres://u:100%hunter@h/d", "escapes no character"),
            ("password=my hunter", "neither a URL"),
            ("password=my hunter=2", "unknown key"),
            ("password='hunter", "not closed"),
            ("postgres://h/d?sslMode=require", "unknown key sslMode"),
            ("postgres://h/d?sslmode=on", "sslmode is not known"),
            ("host=h sslmode=verify-ca", "no authority"),
            ("host=a,b,c port=1,2", "ports"),
            ("postgres://h/d&user=u&password=hunter", "dbname seems to hold"),
            ("postgres://u%3Ahunter@h/d", "user seems to hold"),
            ("host=postgres://u:hunter@h/d", "host seems to hold"),
            (" ", "empty"),
        ] {
            let said = parse(text).err().expect(text).join(" ");
            assert!(said.contains(cause) && !said.contains("hunter"), "{text}: {said}");
        }
    }
}
