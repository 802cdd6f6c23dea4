//! The two ways to write a connection string that libpq has. No error quotes any part of one.

use percent_encoding::percent_decode_str;

pub type Pairs = Vec<(String, String)>;
/// A problem, and its fix.
pub type Fault = [String; 2];

const EXAMPLE: &str = "write it like postgres://user:password@host:5432/database";
const ESCAPE: &str = "in a URL, write /, ?, @ and % within a password as %2F, %3F, %40 and %25";

pub fn fault<T>(problem: &str, fix: &str) -> Result<T, Fault> {
    Err([problem.to_owned(), fix.to_owned()])
}

pub fn parse(text: &str) -> Result<Pairs, Fault> {
    let text = text.trim();
    match text.split_once("://").filter(|(scheme, _)| !scheme.contains('=')) {
        _ if text.is_empty() => fault("it is empty", EXAMPLE),
        Some(("postgres" | "postgresql", rest)) => url(rest),
        Some(_) => fault(
            "it does not begin with postgres:// or postgresql://",
            "remove what another driver adds, such as jdbc: or +psycopg, and any quotes",
        ),
        None => pairs(text),
    }
}

fn url(text: &str) -> Result<Pairs, Fault> {
    let (login, rest) = match text[..text.find('/').unwrap_or(text.len())].rfind('@') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => ("", text),
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return fault("its database's name has an @", ESCAPE);
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(
            pair.split_once('=')
                .map_or_else(|| fault("one of its parameters has no =", ESCAPE), Ok)?,
        );
    }
    pairs.into_iter().map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn decode(text: &str) -> Result<String, Fault> {
    let is_escape =
        |rest: &str| rest.len() >= 2 && rest.bytes().take(2).all(|c| c.is_ascii_hexdigit());
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if text.split('%').skip(1).all(is_escape) => Ok(decoded.into_owned()),
        _ => fault("it has a % that escapes no character", ESCAPE),
    }
}

fn pairs(mut rest: &str) -> Result<Pairs, Fault> {
    let mut pairs = Pairs::new();
    while !rest.is_empty() {
        let Some((key, after)) =
            rest.split_once('=').filter(|(key, _)| !key.trim().contains(char::is_whitespace))
        else {
            return fault(
                "it is neither a URL nor key=value pairs",
                &format!("{EXAMPLE}, or put a value that has spaces in single quotes"),
            );
        };
        let after = after.trim_start();
        let (is_quoted, mut value) = (after.starts_with('\''), String::new());
        let mut chars = after[usize::from(is_quoted)..].chars();
        loop {
            match chars.next() {
                Some('\\') => value.extend(chars.next()),
                Some('\'') if is_quoted => break,
                Some(c) if is_quoted || !c.is_whitespace() => value.push(c),
                None if is_quoted => {
                    return fault("a quote is not closed", "write a quote within a value as \\'");
                }
                _ => break,
            }
        }
        pairs.push((key.trim().to_owned(), value));
        rest = chars.as_str().trim_start();
    }
    Ok(pairs)
}
