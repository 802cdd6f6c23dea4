//! `sasl.jaas.config`, which is how Java's clients are given a login.

use super::Fault;

/// The properties that say the same.
pub fn translate(line: &str) -> Result<Vec<(String, String)>, Fault> {
    let malformed = || {
        Fault::new(
            "is not a login module with its options",
            r#"write it like ...PlainLoginModule required username="u" password="p";"#,
        )
    };
    let (class, rest) = line.trim().split_once(char::is_whitespace).ok_or_else(malformed)?;
    let rest = rest.trim_start().trim_start_matches(|c: char| c.is_ascii_alphabetic());
    // Under these names the mechanism is only a default, and the extensions are gathered.
    let (module, mut properties) = (class.rsplit('.').next().unwrap_or_default(), Vec::new());
    match module {
        "PlainLoginModule" => properties.push((super::IMPLIED_MECHANISM, "PLAIN".to_owned())),
        "OAuthBearerLoginModule" => {
            properties.push((super::IMPLIED_MECHANISM, "OAUTHBEARER".to_owned()))
        }
        "IAMLoginModule" => properties.push((super::USES_IAM, "true".to_owned())),
        "ScramLoginModule" => {}
        _ => {
            return Err(Fault::new(
                "has a login module that the host has nothing like",
                "use that of PLAIN, SCRAM, OAUTHBEARER or IAM; Kerberos is not built in",
            ));
        }
    }
    let mut extensions = Vec::new();
    for (name, value) in options(rest).ok_or_else(malformed)? {
        let property = match name {
            "username" => "sasl.username",
            "password" => "sasl.password",
            "clientId" => "sasl.oauthbearer.client.id",
            "clientSecret" => "sasl.oauthbearer.client.secret",
            "scope" => "sasl.oauthbearer.scope",
            "serviceName" | "awsDebugCreds" => continue,
            _ if let Some(name) = name.strip_prefix("extension_") => {
                extensions.push(format!("{name}={value}"));
                continue;
            }
            _ => {
                return Err(Fault::new(
                    format!("has the option {name}, which the host does not take from there"),
                    match name {
                        "awsRoleArn" => "move it to `kafka.aws_iam.role_arn`",
                        "awsRoleExternalId" => "move it to `kafka.aws_iam.external_id`",
                        "awsProfileName" => "move it to `kafka.aws_iam.profile`",
                        _ => {
                            "use [kafka.oauth] or [kafka.aws_iam], or remove it if it is not needed"
                        }
                    },
                ));
            }
        };
        properties.push((property, value));
    }
    properties.extend(
        (!extensions.is_empty()).then(|| ("sasl.oauthbearer.extensions", extensions.join(","))),
    );
    Ok(properties.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// Each is `name=value`, with the value in either kind of quotes or in none.
fn options(mut rest: &str) -> Option<Vec<(&str, String)>> {
    let mut options = Vec::new();
    while !matches!(rest.trim(), "" | ";") {
        let (name, after) = rest.split_once('=')?;
        let (name, after) = (name.trim(), after.trim_start());
        let quote = after.chars().next().filter(|c| ['"', '\''].contains(c));
        let (mut value, mut chars) =
            (String::new(), after[quote.map_or(0, char::len_utf8)..].chars());
        loop {
            match (chars.next(), quote) {
                (Some('\\'), Some(_)) => value.push(chars.next()?),
                (Some(c), Some(quote)) if c == quote => break,
                (None | Some(' ' | '\t' | '\n' | ';'), None) => break,
                (c, _) => value.push(c?),
            }
        }
        // Anything else may be a piece of a password, which no error must show.
        name.bytes().all(|c| c.is_ascii_alphanumeric() || b"._".contains(&c)).then_some(())?;
        options.push((name, value));
        rest = chars.as_str();
    }
    Some(options)
}
