//! Properties as Java's clients have them, and as providers hand them out.

use std::collections::BTreeMap;

use super::{Fault, jaas};

/// The same setting under librdkafka's name.
const RENAMED: [(&str, &str); 11] = [
    ("sasl.mechanisms", "sasl.mechanism"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("schema.registry.basic.auth.user.info", "basic.auth.user.info"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];

/// What Java has and the host has not, each with what to do.
const JAVA_ONLY: [(&str, &str); 7] = [
    (
        "max.poll.records",
        "remove it; the processor's `concurrency` and `batch` limit the work in hand",
    ),
    ("buffer.memory", "use `host.buffer_memory`"),
    ("max.request.size", "remove it; the host learns each topic's limit from the broker"),
    ("max.block.ms", "remove it; a send waits for as long as it takes"),
    ("default.api.timeout.ms", "remove it; the host has its own timeouts"),
    ("partitioner.class", "remove it; a handler can choose an output's partition"),
    ("interceptor.classes", "remove it; the host runs no Java"),
];

const FROM_JKS: &str =
    "turn it into PEM with `keytool -list -rfc -keystore FILE > ca.pem`, and set ssl.ca.location";

/// The properties that say what this one does. There are none if the host does that anyway. `all` are
/// those beside it.
pub fn translate(
    name: &str,
    value: &str,
    all: &BTreeMap<String, String>,
) -> Result<Vec<(String, String)>, Fault> {
    let word = value.trim().to_ascii_lowercase();
    let store_is =
        |store: &str, kind: &str, endings: &[&str]| match all.get(&format!("ssl.{store}.type")) {
            Some(given) => given.trim().eq_ignore_ascii_case(kind),
            None => endings.iter().any(|ending| word.ends_with(ending)),
        };
    let names: &[&str] = match (name, &*word) {
        ("sasl.jaas.config", _) => return jaas::translate(value),
        ("acks" | "request.required.acks", "all" | "-1")
        | ("enable.idempotence", "true")
        | ("enable.auto.commit" | "auto.register.schemas", "false")
        | ("retries", "2147483647")
        | ("basic.auth.credentials.source", "user_info")
        | ("sasl.oauthbearer.method", "oidc" | "default")
        | (
            "ssl.truststore.type"
            | "ssl.truststore.password"
            | "ssl.keystore.type"
            | "ssl.protocol",
            _,
        ) => &[],
        ("ssl.enabled.protocols", _) if word.contains("tlsv1.2") => &[],
        ("key.serializer" | "value.serializer" | "key.deserializer" | "value.deserializer", _) => {
            match word.starts_with("org.apache.kafka.common.serialization.") {
                true => &[],
                false => {
                    return Err(Fault::new(
                        "names a class of Java",
                        "remove it; for a registry's schemas, give the processor `formats`",
                    ));
                }
            }
        }
        ("sasl.client.callback.handler.class" | "sasl.login.callback.handler.class", _) => {
            match word.rsplit('.').next() {
                Some("iamclientcallbackhandler" | "iamoauthbearerlogincallbackhandler") => {
                    return Ok(vec![(super::USES_IAM.to_owned(), "true".to_owned())]);
                }
                Some("oauthbearerlogincallbackhandler") => &[],
                _ => {
                    return Err(Fault::new(
                        "names a class of Java",
                        "remove it, and use [kafka.oauth] or `kafka.token_file`",
                    ));
                }
            }
        }
        ("ssl.endpoint.identification.algorithm", "") => {
            return Ok(vec![(name.to_owned(), "none".to_owned())]);
        }
        ("ssl.truststore.location", _) if store_is("truststore", "pem", &[".pem", ".crt"]) => {
            &["ssl.ca.location"]
        }
        ("ssl.truststore.location", _) => {
            return Err(Fault::new("is a store that only Java reads", FROM_JKS));
        }
        ("ssl.keystore.location", _) if store_is("keystore", "pem", &[".pem"]) => {
            &["ssl.certificate.location", "ssl.key.location"]
        }
        ("ssl.keystore.location", _) if store_is("keystore", "jks", &[".jks"]) => {
            let fix = "turn it into PKCS12 with `keytool -importkeystore -srckeystore FILE -destkeystore key.p12 -deststoretype PKCS12`";
            return Err(Fault::new("is a store that only Java reads", fix));
        }
        _ if let Some((_, fix)) = JAVA_ONLY.iter().find(|known| known.0 == name) => {
            return Err(Fault::new("is only for Java's clients", fix));
        }
        _ => &[RENAMED.iter().find(|known| known.0 == name).map_or(name, |known| known.1)],
    };
    let is_joined_pem = value.starts_with("-----BEGIN") && !value.contains('\n');
    let value = if is_joined_pem { with_line_breaks(value) } else { value.to_owned() };
    Ok(names.iter().map(|name| (name.to_string(), value.clone())).collect())
}

/// In a properties file, the lines of a PEM are joined by their backslashes.
fn with_line_breaks(pem: &str) -> String {
    let mut lines = Vec::new();
    for (index, part) in pem.split("-----").enumerate() {
        match index % 2 {
            1 => lines.push(format!("-----{part}-----")),
            _ => {
                let digits = Vec::from_iter(part.chars().filter(|c| !c.is_whitespace()));
                lines.extend(digits.chunks(64).map(String::from_iter));
            }
        }
    }
    lines.join("\n")
}
