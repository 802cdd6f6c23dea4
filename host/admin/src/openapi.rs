//! Adds a route and its OpenAPI description in one step, so that the two cannot drift apart.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Path, Query, Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Extension, Json, Router};
use penstock_api::operations::Operation;
use penstock_api::{BASE, Refusal, RefusalKind};
use penstock_runtime::{Caller, Host, Slot};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

pub const PROCESSOR_PATH: &str = "/processors/{processor}";
const MAX_JSON_BYTES: usize = 1 << 20;
/// Each may hold a thread and clients for as long as Kafka takes to answer.
static OPERATIONS: Semaphore = Semaphore::const_new(32);

pub struct Api {
    router: Router<Arc<Host>>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Api {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// `run` may block.
    pub fn operation<In, Out>(
        &mut self,
        operation: Operation<In, Out>,
        run: impl Fn(&Host, &Slot, In) -> Result<Out, Refusal> + Copy + Send + Sync + 'static,
    ) where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: Serialize + JsonSchema + Send + 'static,
    {
        self.action(operation, move |host, slot, _, input| run(host, slot, input));
    }

    /// The same, for one that goes into the logbook.
    pub fn action<In, Out>(
        &mut self,
        Operation { is_post, path, summary, .. }: Operation<In, Out>,
        run: impl Fn(&Host, &Slot, &Caller, In) -> Result<Out, Refusal> + Copy + Send + Sync + 'static,
    ) where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: Serialize + JsonSchema + Send + 'static,
    {
        let method = if is_post { Method::POST } else { Method::GET };
        let mut parameters = vec![processor_parameter()];
        let mut description = json!({"summary": summary});
        if method == Method::GET {
            let input = In::json_schema(&mut self.schemas).to_value();
            for (name, schema) in input["properties"].as_object().into_iter().flatten() {
                let required =
                    input["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
                parameters.push(
                    json!({"name": name, "in": "query", "required": required, "schema": schema}),
                );
            }
        } else {
            description["requestBody"] = json!({"content": {"application/json": {"schema": self.schemas.subschema_for::<In>()}}});
        }
        description["parameters"] = parameters.into();
        let handler = move |State(host): State<Arc<Host>>,
                            Path(name): Path<String>,
                            Extension(caller): Extension<Caller>,
                            request: Request| async move {
            let work = async {
                let (slot, input) = (host.slot(&name)?, input(request).await?);
                let _permit = OPERATIONS.try_acquire().map_err(|_| {
                    Refusal::new(RefusalKind::Busy, "32 operations are under way", "try again")
                })?;
                blocking(move || run(&host, &slot, &caller, input)).await
            };
            answer(work.await)
        };
        let route = on(MethodFilter::try_from(method.clone()).expect("a usual method"), handler);
        self.add::<Out>(&method, &format!("{PROCESSOR_PATH}{path}"), description, route);
    }

    pub fn add<Out: JsonSchema>(
        &mut self,
        method: &Method,
        path: &str,
        mut description: Value,
        route: MethodRouter<Arc<Host>>,
    ) {
        let content = |schema| json!({"application/json": {"schema": schema}});
        description["responses"] = json!({
            "200": {"description": "Done", "content": content(self.schemas.subschema_for::<Out>())},
            "default": {"description": "Refused", "content": content(self.schemas.subschema_for::<Refusal>())},
        });
        self.paths[format!("{BASE}{path}")][method.as_str().to_lowercase()] = description;
        self.router = std::mem::take(&mut self.router).route(path, route);
    }

    pub fn finish(mut self) -> Router<Arc<Host>> {
        let document = Json(json!({
            "openapi": "3.1.0",
            "info": {"title": "Penstock", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "schemas": self.schemas.take_definitions(true),
            },
        }));
        let unknown = async || {
            refuse(Refusal::not_found("there is no such route", format!("see {BASE}/openapi.json")))
        };
        self.router.route("/openapi.json", get(document)).fallback(unknown)
    }
}

pub fn processor_parameter() -> Value {
    json!({"name": "processor", "in": "path", "required": true, "schema": {"type": "string"}})
}

async fn input<In: DeserializeOwned>(request: Request) -> Result<In, Refusal> {
    let invalid = |error: String| Refusal::invalid(error, format!("see {BASE}/openapi.json"));
    if request.method() != Method::POST {
        return Query::try_from_uri(request.uri())
            .map(|query| query.0)
            .map_err(|error| invalid(error.body_text()));
    } else if request.uri().query().is_some() {
        // A `dry_run` that was put here must not be passed over.
        return Err(invalid("a POST takes its input as JSON, and no query".to_owned()));
    }
    let body = to_bytes(request.into_body(), MAX_JSON_BYTES).await;
    let body = body.map_err(|_| {
        Refusal::new(
            RefusalKind::TooLarge,
            "the body is cut short, or larger than 1 MiB",
            "send less at a time",
        )
    })?;
    serde_json::from_slice(if body.is_empty() { b"{}" } else { &body })
        .map_err(|error| invalid(error.to_string()))
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|_| {
        Refusal::new(RefusalKind::Internal, "the operation panicked", "see the host's log")
    })?
}

pub fn answer(result: Result<impl Serialize, Refusal>) -> Response {
    result.map_or_else(refuse, |value| Json(value).into_response())
}

pub fn refuse(refusal: Refusal) -> Response {
    let status = match refusal.kind {
        RefusalKind::Invalid => StatusCode::BAD_REQUEST,
        RefusalKind::Unauthorized => StatusCode::UNAUTHORIZED,
        RefusalKind::Forbidden => StatusCode::FORBIDDEN,
        RefusalKind::NotFound => StatusCode::NOT_FOUND,
        RefusalKind::TooSlow => StatusCode::REQUEST_TIMEOUT,
        RefusalKind::Conflict => StatusCode::CONFLICT,
        RefusalKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        RefusalKind::Busy => StatusCode::TOO_MANY_REQUESTS,
        RefusalKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        RefusalKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    };
    (status, Json(refusal)).into_response()
}
