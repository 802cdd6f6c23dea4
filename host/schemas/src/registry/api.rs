//! The requests of Confluent's Schema Registry.

use std::collections::HashMap;

use penstock_core::text::printable;
use penstock_http::{Client, Endpoint, Method, content_type};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::frame::{SchemaId, parse_uuid};
use crate::schema::{Language, Schema};
use crate::{Source, Sources};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const LANGUAGES: [(&str, Language); 3] =
    [("AVRO", Language::Avro), ("PROTOBUF", Language::Protobuf), ("JSON", Language::JsonSchema)];
const NO_ROUTE: &str = "it answers 404; check `schema_registry.url`";

pub struct Api {
    pub endpoint: Endpoint,
    client: Client,
}

/// Each holds a whole sentence.
#[derive(Clone)]
pub enum Miss {
    /// The registry has said that it has no such thing.
    Unknown(String),
    /// It has it, and the host cannot use it.
    Unusable(String),
    /// It is down, slow, or refuses the login.
    NoAnswer(String),
}

#[derive(Clone)]
pub struct Registered {
    pub id: SchemaId,
    pub guid: Option<SchemaId>,
    pub version: u32,
    pub schema: Schema,
    /// The size of its text, with that of its references.
    pub bytes: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    id: Option<u32>,
    guid: Option<String>,
    version: Option<u32>,
    #[serde(default)]
    rule_set: Value,
}

#[derive(Deserialize, Serialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Miss {
    pub fn text(&self) -> &str {
        let (Self::Unknown(text) | Self::Unusable(text) | Self::NoAnswer(text)) = self;
        text
    }
}

impl Reply {
    fn encrypts(&self) -> bool {
        let lists = ["domainRules", "encodingRules"].map(|list| self.rule_set[list].as_array());
        lists.into_iter().flatten().flatten().any(|rule| {
            rule["disabled"] != true
                && rule["type"].as_str().is_some_and(|kind| kind.starts_with("ENCRYPT"))
        })
    }
}

impl Api {
    pub fn new(endpoint: &Endpoint) -> Result<Self, String> {
        Ok(Self {
            client: endpoint.client().map_err(|error| error.to_string())?,
            endpoint: endpoint.clone(),
        })
    }

    /// `subject` tells a registry with several contexts, or with rights by subject, where to look.
    pub async fn by_id(&self, id: SchemaId, subject: Option<&str>) -> Result<Registered, Miss> {
        let (what, context) = (
            format!("schema {id}"),
            subject.map(|subject| format!("?subject={}", escaped(subject))),
        );
        let path = match id {
            SchemaId::Number(_) => format!("/schemas/ids/{id}{}", context.unwrap_or_default()),
            SchemaId::Guid(_) => format!("/schemas/guids/{id}"),
        };
        let reply = match self.ask(&path, None, &what).await {
            // Any bytes that begin with 1 look like a GUID, and many registries have no such route.
            Err(Miss::NoAnswer(why))
                if matches!(id, SchemaId::Guid(_))
                    && why.ends_with(NO_ROUTE)
                    && self.answers().await.is_ok() =>
            {
                Err(Miss::Unknown(format!("the schema registry has no {what}")))
            }
            other => other,
        }?;
        self.compile(reply, subject.unwrap_or_default(), Some(id), &what).await
    }

    pub async fn answers(&self) -> Result<(), Miss> {
        self.ask::<Vec<String>>("/schemas/types", None, "list of its schema types").await.map(drop)
    }

    pub async fn by_subject(
        &self,
        subject: &str,
        version: Option<u32>,
    ) -> Result<Registered, Miss> {
        let shown = printable(subject.as_bytes(), 300);
        let what = version
            .map_or(format!("subject {shown}"), |version| format!("version {version} of {shown}"));
        let reply = self.version(subject, version.map_or(-1, i64::from), &what).await?;
        self.compile(reply, subject, None, &what).await
    }

    /// Registers it unless the subject has it, after the files that it refers to. Each of those has its
    /// own name as its subject.
    pub async fn register(&self, subject: &str, sources: &Sources) -> Result<Registered, Miss> {
        let imports = sources.files.iter().map(|file| sources.language.imports(file));
        let imports: Vec<_> = imports.collect::<Result<_, _>>().map_err(Miss::Unusable)?;
        let mut versions = HashMap::<&str, i64>::new();
        loop {
            let is_needed = |name: &&String| sources.files.iter().any(|file| file.name == **name);
            let needs = |index: usize| imports[index].iter().filter(is_needed);
            let is_next = |&index: &usize| {
                !versions.contains_key(&*sources.files[index].name)
                    && needs(index).all(|name| versions.contains_key(&**name))
            };
            let next = (0..imports.len()).rev().find(is_next);
            let index = next.ok_or_else(|| {
                Miss::Unusable(format!("the files for {subject} refer to each other in a circle"))
            })?;
            let references = needs(index).map(|name| Reference {
                name: name.clone(),
                subject: name.clone(),
                version: versions[&**name],
            });
            let (file, language) =
                (&sources.files[index], LANGUAGES.iter().find(|known| known.1 == sources.language));
            let body = json!({"schema": file.text, "schemaType": language.map(|known| known.0), "references": Vec::from_iter(references)});
            let own_subject = format!("{}{}", context_of(subject), file.name);
            let reply =
                self.register_one(if index == 0 { subject } else { &own_subject }, &body).await?;
            if index == 0 {
                // Some registries leave the language out of this answer.
                let reply =
                    Reply { schema_type: language.map(|known| known.0.to_owned()), ..reply };
                return self.compile(reply, subject, None, &format!("subject {subject}")).await;
            }
            versions.insert(&file.name, reply.version.unwrap_or(1).into());
        }
    }

    async fn register_one(&self, subject: &str, body: &Value) -> Result<Reply, Miss> {
        let (path, what) =
            (format!("/subjects/{}", escaped(subject)), format!("new schema of {subject}"));
        match self.ask(&path, Some(body), &what).await {
            Err(Miss::Unknown(_)) => {
                _ = self.ask::<Value>(&format!("{path}/versions"), Some(body), &what).await?
            }
            found => return found,
        }
        tracing::info!(subject, "registered a schema");
        self.ask(&path, Some(body), &what).await
    }

    /// -1 is the latest, as in a reference.
    async fn version(&self, subject: &str, version: i64, what: &str) -> Result<Reply, Miss> {
        // Records outlast the versions that they were written with.
        let version =
            if version < 0 { "latest".to_owned() } else { format!("{version}?deleted=true") };
        self.ask(&format!("/subjects/{}/versions/{version}", escaped(subject)), None, what).await
    }

    async fn compile(
        &self,
        reply: Reply,
        subject: &str,
        id: Option<SchemaId>,
        what: &str,
    ) -> Result<Registered, Miss> {
        let unusable =
            |why: &str| Miss::Unusable(format!("the registry's {what} cannot be used: {why}"));
        if id.is_none() && reply.encrypts() {
            return Err(unusable(
                "its rules encrypt fields, and the host would write them in the clear",
            ));
        }
        let word = reply.schema_type.as_deref().unwrap_or("AVRO");
        let known = LANGUAGES.iter().find(|known| known.0 == word);
        let language = known.ok_or_else(|| unusable("it is not Avro, Protobuf or JSON Schema"))?.1;
        let root = Source { name: "registered".to_owned(), text: reply.schema };
        let (mut sources, mut open) = (
            Sources { language, files: vec![root] },
            Vec::from_iter(in_context_of(subject, reply.references)),
        );
        // Level by level, so that where two versions have one name, the nearer one counts.
        while !open.is_empty() {
            for Reference { name, subject, version } in std::mem::take(&mut open) {
                if sources.files.iter().all(|file| file.name != name) {
                    let what = format!(
                        "version {version} of {}, which {what} refers to",
                        printable(subject.as_bytes(), 300)
                    );
                    let referred = self.version(&subject, version, &what).await?;
                    open.extend(in_context_of(&subject, referred.references));
                    sources.files.push(Source { name, text: referred.schema });
                    sources.check_size().map_err(|why| unusable(&why))?;
                }
            }
        }
        let bytes = sources.files.iter().map(|file| file.text.len()).sum();
        let compiled = tokio::task::spawn_blocking(move || Schema::compile(&sources)).await;
        Ok(Registered {
            schema: compiled
                .unwrap_or_else(|error| Err(error.to_string()))
                .map_err(|why| unusable(&why))?,
            id: id.or(reply.id.map(SchemaId::Number)).ok_or_else(|| unusable("it has no id"))?,
            guid: reply.guid.as_deref().and_then(parse_uuid).map(SchemaId::Guid),
            version: reply.version.unwrap_or(0),
            bytes,
        })
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&Value>,
        what: &str,
    ) -> Result<T, Miss> {
        let origin = self.endpoint.origin();
        let no_answer = |why: String| {
            Miss::NoAnswer(format!(
                "the schema registry at {origin} does not give the {what}: {why}"
            ))
        };
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let content = (
            content_type("application/vnd.schemaregistry.v1+json"),
            body.map(Value::to_string).unwrap_or_default().into(),
        );
        let sent = self.endpoint.send(&self.client, method, path, content).await;
        let (status, reply) = sent.map_err(|error| no_answer(error.for_endpoint()))?;
        if status == 200 {
            return serde_json::from_slice(&reply).map_err(|_| {
                no_answer("its answer is not a registry's; check `schema_registry.url`".to_owned())
            });
        }
        let error: Value = serde_json::from_slice(&reply).unwrap_or_default();
        Err(match (status, error["error_code"].as_u64()) {
            // A plain 404 comes from a wrong URL, and must not cost any record an attempt.
            (404, Some(40401..=40499)) => {
                Miss::Unknown(format!("the schema registry has no {what}"))
            }
            (404, _) => no_answer(NO_ROUTE.to_owned()),
            (401 | 403, _) => no_answer(format!(
                "it answers {status}; check the login in `schema_registry`, and its rights"
            )),
            (409 | 422, _) if body.is_some() => {
                let why = printable(error["message"].as_str().unwrap_or_default().as_bytes(), 500);
                Miss::Unusable(format!("the schema registry refuses the {what}: {why}"))
            }
            _ => no_answer(format!("it answers {status}")),
        })
    }
}

/// Such as `:.prod:`, or nothing.
pub fn context_of(subject: &str) -> &str {
    let end = subject.strip_prefix(":.").and_then(|rest| rest.find(':'));
    &subject[..end.map_or(0, |end| end + 3)]
}

/// A reference that names no context is in that of the schema which has it.
fn in_context_of(
    parent: &str,
    references: Option<Vec<Reference>>,
) -> impl Iterator<Item = Reference> {
    references.into_iter().flatten().take(crate::schema::MAX_FILES).map(move |mut reference| {
        if context_of(&reference.subject).is_empty() {
            reference.subject.insert_str(0, context_of(parent));
        }
        reference
    })
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, IN_A_PATH).to_string()
}
