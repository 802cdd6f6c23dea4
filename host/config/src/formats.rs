//! The `schema_registry` table, and a processor's `formats`.

use std::cmp::Reverse;
use std::time::Duration;

use penstock_http::{Endpoint, HeaderMap, HeaderValue, basic_login};
use penstock_schemas::{Format, Formats, Part, SchemaFiles, Side};
use penstock_topics::TopicSet;

use crate::kafka::Property;
use crate::table::Table;
use crate::values::{Choice, Count, Names};
use crate::{ConfigError, file, servers};

/// An answer holds a schema of up to 4 MiB, in escaped text.
const MAX_REPLY_BYTES: u64 = 12 << 20;
const MAX_FORMATS: usize = 1000;

/// `handed_out` is the URL and the login that came among Kafka's properties.
pub fn registry(
    entry: Option<file::SchemaRegistry>,
    handed_out: &(Option<Property>, Option<Property>),
    table: &Table<'_>,
) -> Result<Option<Endpoint>, ConfigError> {
    match (entry, handed_out) {
        (Some(entry), (None, None)) => endpoint(&entry, table).map(Some),
        (None, (None, _)) => Ok(None),
        (None, (Some((url, place)), login)) => {
            let (username, password) = login
                .as_ref()
                .and_then(|(login, _)| login.split_once(':'))
                .map(|(user, password)| (user.to_owned(), password.to_owned()))
                .unzip();
            let entry =
                file::SchemaRegistry { url: url.clone(), username, password, ..Default::default() };
            endpoint(&entry, table)
                .map(Some)
                .map_err(|error| ConfigError { place: place.clone(), ..error })
        }
        (Some(_), (Some((_, place)), _) | (_, Some((_, place)))) => Err(place.error(
            "this is about the schema registry, which has a table of its own",
            "remove one of the two",
        )),
    }
}

fn endpoint(entry: &file::SchemaRegistry, table: &Table<'_>) -> Result<Endpoint, ConfigError> {
    let mut headers = servers::header_map(&entry.headers, &table.place("headers"))?;
    add_login(entry, &mut headers, table)?;
    let authorities = servers::authorities(entry.ca_file.as_deref(), "ca_file", table)?;
    let (url, timeout) =
        (entry.url.trim(), table.period("timeout", entry.timeout, Duration::from_secs(10))?);
    let endpoint = Endpoint::new(url, headers, authorities, timeout)
        .ok()
        .filter(|_| !url.contains([',', '?']));
    let Some(mut endpoint) = endpoint else {
        let fix = r#"write one like "https://registry.example.com", with any login in `username` and `password`"#;
        return table.refuse(
            "url",
            "the registry's URL is not one HTTP URL, or has user-info",
            fix,
        );
    };
    let (origin, policy) = (endpoint.origin().clone(), &mut endpoint.policy);
    (policy.proxy, policy.max_body) =
        (servers::proxy(entry.proxy.as_deref(), "proxy", table)?, MAX_REPLY_BYTES);
    if let Some(entry) = &entry.client_cert {
        policy
            .identities
            .push((origin.clone(), servers::identity(entry, &table.below(&["client_cert"]))?));
    }
    if let Some(entry) = &entry.oauth {
        policy.oauth.push((origin, servers::oauth(entry, policy, &table.below(&["oauth"]))?));
    }
    Ok(endpoint)
}

fn add_login(
    entry: &file::SchemaRegistry,
    headers: &mut HeaderMap,
    table: &Table<'_>,
) -> Result<(), ConfigError> {
    let login = match (&entry.username, &entry.password, &entry.token, &entry.oauth) {
        (None, None, None, _) => return Ok(()),
        (Some(user), Some(password), None, None) => basic_login(user, password),
        (None, None, Some(token), None) => {
            HeaderValue::try_from(format!("Bearer {}", token.trim())).or_else(|_| {
                table.refuse("token", "the token is not one line of ASCII", "give only the token")
            })?
        }
        _ => {
            return table.refuse(
                "",
                "the registry has half a login, or more than one",
                "give `username` and `password`, or `token`, or `oauth`",
            );
        }
    };
    headers.insert("authorization", login);
    headers.values_mut().for_each(|value| value.set_sensitive(true));
    Ok(())
}

/// `[read, written]` are the processor's `topics` and `outputs`.
pub fn read(
    entry: &file::Processor,
    [read, written]: [&TopicSet; 2],
    registry: Option<&Endpoint>,
    table: &Table<'_>,
) -> Result<Formats, ConfigError> {
    if entry.formats.is_empty() {
        return Ok(Formats::default());
    } else if entry.formats.len() > MAX_FORMATS {
        return table.refuse(
            "formats",
            format!("`formats` has more than {MAX_FORMATS} entries"),
            "use patterns",
        );
    } else if registry.is_none() && table.source.has_servers {
        return table.refuse(
            "formats",
            "there are `formats`, and the file names no registry",
            "add a [schema_registry] table with its `url`",
        );
    }
    let mut topics = Vec::new();
    for (name, entry) in &entry.formats {
        let table = table.below(&["formats", name]);
        let set = table.topics("", std::slice::from_ref(name))?;
        // With a mistyped name, the topic's outputs would go out as plain JSON.
        if set.names.iter().any(|name| !read.matches(name) && !written.matches(name)) {
            return table.refuse(
                "",
                format!("this processor neither reads nor writes {name}"),
                "correct the name, or add it to `topics` or `outputs`",
            );
        }
        let is_written = written.names.iter().any(|name| set.matches(name));
        topics.push((set, format(entry, is_written, &table)?));
    }
    // A name comes before a pattern, and a longer pattern before a shorter one.
    topics.sort_by_key(|(set, _)| set.patterns().next().map(|pattern| Reverse(pattern.len())));
    Ok(Formats { topics, registry: registry.cloned(), is_dry_run: false })
}

/// The settings of a key, or those of a value.
struct Settings<'a> {
    is_typed: bool,
    subject: &'a Option<String>,
    version: Option<Count>,
    type_name: &'a Option<String>,
    strategy: Option<Choice<file::Strategy>>,
    schema: &'a Option<Names>,
    names_types: bool,
}

fn format(
    entry: &file::Format,
    is_written: bool,
    table: &Table<'_>,
) -> Result<Format, ConfigError> {
    let is_on = |flag: Option<Choice<bool>>| flag.is_some_and(|choice| choice.0);
    let is_typed = |encoding: Option<Choice<file::Encoding>>| {
        encoding.is_some_and(|choice| matches!(choice.0, file::Encoding::Registry))
    };
    let file::Format { subject, type_name, schema, key_subject, key_type, key_schema, .. } = entry;
    let key = Settings {
        is_typed: is_typed(entry.key),
        subject: key_subject,
        version: entry.key_version,
        type_name: key_type,
        strategy: entry.key_strategy,
        schema: key_schema,
        names_types: false,
    };
    let value = Settings {
        is_typed: is_typed(entry.value),
        subject,
        version: entry.version,
        type_name,
        strategy: entry.strategy,
        schema,
        names_types: is_on(entry.name_types),
    };
    let format = Format {
        key: part(&key, Side::Key, table)?,
        value: part(&value, Side::Value, table)?,
        id_in_header: entry.id_in.is_some_and(|choice| matches!(choice.0, file::IdPlace::Header)),
        registers: is_on(entry.register),
        counts_maps: entry.count_maps.map(|choice| choice.0),
    };
    for (side, part) in format.parts() {
        let prefix = prefix(side);
        if format.registers && (part.files.is_none() || part.version.is_some()) {
            return table.refuse(
                "register",
                format!("`register` needs the {side}'s schema in a file, and no version"),
                format!("give `{prefix}schema`, and no `{prefix}version`"),
            );
        } else if is_written && !part.names_types && part.subject_for("", side, None).is_none() {
            return table.refuse(
                &format!("{prefix}strategy"),
                "this strategy names the subject after a type",
                format!("add `{prefix}type`, with the type's full name"),
            );
        }
    }
    Ok(format)
}

fn part(
    settings: &Settings<'_>,
    side: Side,
    table: &Table<'_>,
) -> Result<Option<Part>, ConfigError> {
    let &Settings { is_typed, subject, version, type_name, strategy, schema, names_types } =
        settings;
    let key = |name: &str| format!("{}{name}", prefix(side));
    if !is_typed {
        let is_described = subject.is_some()
            || version.is_some()
            || type_name.is_some()
            || strategy.is_some()
            || schema.is_some()
            || names_types;
        return match is_described {
            true => table.refuse(
                "",
                format!("there are settings for the {side}'s schema, and the {side} is not typed"),
                format!("add `{side} = \"registry\"`"),
            ),
            false => Ok(None),
        };
    }
    let paths = Vec::from_iter(
        schema.iter().flat_map(|names| &names.0).map(|path| table.source.resolve(path)),
    );
    let read = |path: &_| {
        table.source.read_file(path).map_err(|error| format!("{}: {}", error.place, error.problem))
    };
    let files = (!paths.is_empty()).then(|| SchemaFiles::load(&paths, &read)).transpose();
    let files = files.or_else(|why| {
        let fix = match why.contains("uses the type") {
            true => format!(
                "correct it, or make `{}` a list with the file that has that type",
                key("schema")
            ),
            false => "correct the file".to_owned(),
        };
        table.refuse(&key("schema"), why, fix)
    })?;
    let type_name = type_name.as_ref().map(|name| name.trim().to_owned());
    if let Some((name, _)) =
        type_name.as_ref().zip(files.as_ref()).filter(|(name, files)| !files.has_type(name))
    {
        return table.refuse(
            &key("type"),
            format!("the schema's file has no type {name}"),
            "give its full name, with its package or namespace",
        );
    }
    let version = version
        .map(|_| table.count(&key("version"), version, 1, 1..=i32::MAX as u64))
        .transpose()?;
    Ok(Some(Part {
        subject: subject.as_ref().map(|name| name.trim().to_owned()),
        strategy: strategy.map(|choice| choice.0.0).unwrap_or_default(),
        version: version.map(|number| number as u32),
        type_name,
        names_types,
        files,
    }))
}

fn prefix(side: Side) -> &'static str {
    if side == Side::Key { "key_" } else { "" }
}
