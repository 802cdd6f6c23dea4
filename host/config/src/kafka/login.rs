//! Which login the settings mean, and over which protocol. Credentials travel in the clear only
//! where the file says `SASL_PLAINTEXT`.

use penstock_aws::{Iam, region_of};
use penstock_http::Policy;
use penstock_kafka::{Credentials, Login, TokenSource};

use super::{Cluster, IMPLIED_MECHANISM, Properties, USES_IAM};
use crate::table::Table;
use crate::{ConfigError, Place, file, servers};

const MECHANISM: &str = "sasl.mechanism";
const PROTOCOL: &str = "security.protocol";
pub const OAUTH: [&str; 4] = [
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.scope",
];
const EXTENSIONS: &str = "sasl.oauthbearer.extensions";
/// Those that are checked here, and not by librdkafka.
pub const PROPERTIES: [&str; 8] =
    [IMPLIED_MECHANISM, USES_IAM, MECHANISM, EXTENSIONS, OAUTH[0], OAUTH[1], OAUTH[2], OAUTH[3]];

/// The one that the `kafka` table has, if any.
pub fn token_source(
    entry: &file::Kafka,
    brokers: &[String],
    table: &Table<'_>,
) -> Result<Option<TokenSource>, ConfigError> {
    let mut sources = Vec::from_iter(
        entry.token_file.iter().map(|path| TokenSource::File(table.source.resolve(path))),
    );
    if let Some(oauth) = &entry.oauth {
        sources.push(TokenSource::OAuth(Box::new(servers::oauth(
            oauth,
            &Policy::default(),
            &table.below(&["oauth"]),
        )?)));
    }
    if let Some(iam) = entry.aws_iam.as_ref().and_then(|switch| switch.0.as_ref()) {
        sources.push(aws(iam, brokers, &table.below(&["aws_iam"]))?);
    }
    match sources.len() {
        0 | 1 => Ok(sources.pop()),
        _ => table.refuse(
            "",
            "there is more than one of `oauth`, `token_file` and `aws_iam`",
            "keep one",
        ),
    }
}

fn aws(
    entry: &file::AwsIam,
    brokers: &[String],
    table: &Table<'_>,
) -> Result<TokenSource, ConfigError> {
    let region = entry.region.as_deref().map(str::trim).or_else(|| region_of(brokers.first()?));
    let is_region = |name: &&str| {
        !name.is_empty()
            && name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
    };
    let Some(region) = region.filter(is_region) else {
        return table.refuse(
            "region",
            "an IAM login needs its region, which the brokers' names do not tell",
            r#"set `kafka.aws_iam.region`, such as "eu-west-1""#,
        );
    };
    Ok(TokenSource::Aws(Box::new(Iam {
        region: region.to_owned(),
        profile: entry.profile.clone(),
        role_arn: entry.role_arn.clone(),
        external_id: entry.external_id.clone(),
        proxy: servers::proxy(entry.proxy.as_deref(), "proxy", table)?,
    })))
}

/// Takes the credentials out of the properties, and leaves the protocol and the mechanism that go
/// with them.
pub fn settle(
    properties: &mut Properties,
    cluster: &Cluster,
    table: &Table<'_>,
) -> Result<Option<Login>, ConfigError> {
    let about_login = |name: &&String| name.starts_with("sasl.") || *name == PROTOCOL;
    let place = properties
        .0
        .iter()
        .find(|(name, _)| about_login(name))
        .map_or(&cluster.place, |(_, (_, place))| place)
        .clone();
    let implied = properties.take(IMPLIED_MECHANISM);
    let mechanism = properties.take(MECHANISM).or(implied).map(|name| name.trim().to_uppercase());
    let credentials = credentials(properties, mechanism.as_deref(), (cluster, &place), table)?;
    let makes_own_token = properties.0.contains_key("enable.sasl.oauthbearer.unsecure.jwt");
    let mechanism = match (&credentials, mechanism.as_deref()) {
        (None, None) => None,
        (Some(Credentials::Token { .. }), None | Some("OAUTHBEARER" | "AWS_MSK_IAM")) => {
            Some("OAUTHBEARER")
        }
        (
            Some(Credentials::Password { .. }),
            Some(name @ ("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512")),
        ) => Some(name),
        (None, Some(name @ "OAUTHBEARER")) if makes_own_token => Some(name),
        (_, Some("GSSAPI")) => {
            return Err(place.error(
                "sasl.mechanism is GSSAPI, and Kerberos is not built in",
                "use SCRAM, OAuth or a client certificate",
            ));
        }
        (Some(Credentials::Password { .. }), _) => {
            let problem =
                "there is a user and a password, and sasl.mechanism is missing or takes none";
            return Err(place.error(problem, "set sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, as your provider says"));
        }
        (Some(_), _) => {
            return Err(place.error(
                "the login is by token, and sasl.mechanism is not OAUTHBEARER",
                "remove sasl.mechanism",
            ));
        }
        (None, Some(_)) => {
            return Err(place.error("sasl.mechanism is set, and there is no login", NO_LOGIN));
        }
    };
    let protocol = protocol(properties, cluster, mechanism.is_some(), &place)?;
    let settled = [(MECHANISM, mechanism), (PROTOCOL, protocol)];
    properties.0.extend(
        settled.into_iter().filter_map(|(name, value)| {
            Some((name.to_owned(), (value?.to_owned(), place.clone())))
        }),
    );
    Ok(credentials.map(Login::new))
}

const NO_LOGIN: &str = "add sasl.mechanism, sasl.username and sasl.password, or one of `oauth`, `token_file` and `aws_iam` under [kafka]";

fn protocol(
    properties: &mut Properties,
    cluster: &Cluster,
    has_login: bool,
    place: &Place,
) -> Result<Option<&'static str>, ConfigError> {
    let given = properties.take(PROTOCOL).map(|name| name.trim().to_uppercase());
    let has_tls = properties.0.keys().any(|name| name.starts_with("ssl."));
    let in_urls = cluster.brokers.protocol;
    if given.as_deref().zip(in_urls).is_some_and(|(given, in_urls)| !given.ends_with(in_urls)) {
        return Err(place.error(
            "security.protocol differs from the scheme in the brokers' URLs",
            "remove one of the two",
        ));
    }
    Ok(Some(match (given.as_deref().or(in_urls), has_login) {
        (None | Some("SASL_SSL"), true) => "SASL_SSL",
        (Some("SSL"), true) if given.is_none() => "SASL_SSL",
        (Some("SASL_PLAINTEXT"), true) => "SASL_PLAINTEXT",
        (Some(other), true) => {
            let problem = format!("there is a login, and the protocol {other} would not use it");
            return Err(place.error(problem, "set security.protocol to SASL_SSL, or to SASL_PLAINTEXT if the login may travel in the clear"));
        }
        (Some("SSL"), false) => "SSL",
        (None, false) if has_tls => "SSL",
        (None | Some("PLAINTEXT"), false) => return Ok(None),
        (Some(other), false) => {
            return Err(
                place.error(format!("the protocol is {other}, and there is no login"), NO_LOGIN)
            );
        }
    }))
}

fn credentials(
    properties: &mut Properties,
    mechanism: Option<&str>,
    (cluster, place): (&Cluster, &Place),
    table: &Table<'_>,
) -> Result<Option<Credentials>, ConfigError> {
    let mut source = cluster.token_source.clone();
    if (properties.take(USES_IAM).is_some() || mechanism == Some("AWS_MSK_IAM")) && source.is_none()
    {
        source = Some(aws(
            &file::AwsIam::default(),
            &cluster.brokers.addresses,
            &Table { source: table.source, path: vec!["kafka", "aws_iam"] },
        )?);
    }
    match OAUTH.map(|name| properties.take(name)) {
        [None, None, None, None] => {}
        [Some(path), None, None, None] if path.starts_with("file:") => {
            source = Some(TokenSource::File(path["file:".len()..].into()))
        }
        [Some(token_url), Some(client_id), Some(client_secret), scope] => {
            let entry = file::OAuth {
                token_url,
                client_id,
                client_secret,
                scope,
                ..file::OAuth::default()
            };
            let oauth = servers::oauth(&entry, &Policy::default(), table)
                .map_err(|error| ConfigError { place: place.clone(), ..error })?;
            source = Some(TokenSource::OAuth(Box::new(oauth)));
        }
        _ => {
            return Err(place.error(
                "an OAuth login lacks a part",
                format!("set {}, or use [kafka.oauth]", OAUTH[..3].join(", ")),
            ));
        }
    }
    let extensions = properties.take(EXTENSIONS).unwrap_or_default();
    match (properties.take("sasl.username"), properties.take("sasl.password"), source) {
        (None, None, None) => Ok(None),
        (None, None, Some(source)) => Ok(Some(Credentials::Token {
            source,
            extensions: read_extensions(&extensions, place)?,
        })),
        (Some(user), Some(password), None) => Ok(Some(Credentials::Password { user, password })),
        (_, _, None) => {
            Err(place
                .error("there is only one of sasl.username and sasl.password", "add the other"))
        }
        (_, _, Some(_)) => {
            Err(place
                .error("there is a password, and also a login by token", "remove one of the two"))
        }
    }
}

fn read_extensions(list: &str, place: &Place) -> Result<Vec<(String, String)>, ConfigError> {
    let pair = |entry: &str| {
        let (name, value) =
            entry.split_once('=').map(|(name, value)| (name.trim(), value.trim()))?;
        let is_sound = name != "auth"
            && name.bytes().all(|c| c.is_ascii_alphabetic())
            && value.bytes().all(|c| matches!(c, b' '..=b'~'));
        (is_sound && !name.is_empty()).then(|| (name.to_owned(), value.to_owned()))
    };
    let pairs: Option<_> =
        list.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect();
    pairs.ok_or_else(|| {
        place.error(
            format!("{EXTENSIONS} is not a list of names and values"),
            r#"write it like "logicalCluster=lkc-1,identityPoolId=pool-2""#,
        )
    })
}
