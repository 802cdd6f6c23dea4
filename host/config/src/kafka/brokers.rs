//! Brokers' addresses, also as the URLs that hosting services print.

/// The `security.protocol` that each scheme stands for, if it stands for one.
const SCHEMES: [(&str, Option<&str>); 9] = [
    ("plaintext", Some("PLAINTEXT")),
    ("ssl", Some("SSL")),
    ("tls", Some("SSL")),
    ("kafka+ssl", Some("SSL")),
    ("sasl_ssl", Some("SASL_SSL")),
    ("kafka+sasl_ssl", Some("SASL_SSL")),
    ("sasl_plaintext", Some("SASL_PLAINTEXT")),
    ("kafka", None),
    ("tcp", None),
];

pub struct Brokers {
    /// Each as host:port.
    pub addresses: Vec<String>,
    pub protocol: Option<&'static str>,
}

/// The error is a problem and its fix. It quotes no entry, since a URL may hold a password.
pub fn read(entries: &[String]) -> Result<Brokers, (String, &'static str)> {
    let mut brokers = Brokers { addresses: Vec::new(), protocol: None };
    for (number, entry) in (1..).zip(entries) {
        let refuse = |problem, fix| Err((format!("broker {number} {problem}"), fix));
        let (scheme, address) = entry.split_once("://").unwrap_or(("kafka", entry));
        let Some(&(_, protocol)) =
            SCHEMES.iter().find(|known| known.0.eq_ignore_ascii_case(scheme))
        else {
            return match entry.contains("sb://") {
                true => refuse(
                    "is an Event Hubs connection string",
                    "give NAMESPACE.servicebus.windows.net:9093, with the string as sasl.password and $ConnectionString as sasl.username",
                ),
                false => refuse(
                    "is a URL of something other than Kafka's own protocol",
                    "give the bootstrap server, as host:port",
                ),
            };
        };
        if address.contains('@') {
            return refuse(
                "has a login in its URL",
                "move that to sasl.username and sasl.password",
            );
        } else if protocol.zip(brokers.protocol).is_some_and(|(own, earlier)| own != earlier) {
            return refuse("has another scheme than those before it", "give listeners of one kind");
        }
        brokers.protocol = brokers.protocol.or(protocol);
        brokers.addresses.push(address.trim_end_matches('/').to_owned());
    }
    Ok(brokers)
}
