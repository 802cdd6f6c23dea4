//! JSON Schema. A record is checked, and its text passes unchanged.

use std::cell::Cell;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use jsonschema::{Keyword, PatternOptions, Retrieve, Uri, ValidationError, Validator};
use num_bigint::Sign;
use serde_json::{Map, Value, json};
use url::Url;

use crate::misfit::{Fit, MAX_BYTES, Misfit};
use crate::numbers::Decimal;
use crate::schema::on_large_stack;
use crate::{Source, Sources};

/// Where the first file is taken to be, so that relative references have something to start from.
const BASE: &str = "schema:///0/1/2/3/4/5/6/7/";
/// A keyword of our own, which is put before each reference.
const STEP: &str = "penstock-step";
const MAX_REFERENCES: usize = 10_000;
/// References can multiply the work or go round in circles, so one value's check has these limits.
const MAX_STEPS: u32 = 1_000_000;
const MAX_STACK_BYTES: usize = 768 << 10;
const MAX_TIME: Duration = Duration::from_secs(10);

thread_local! {
    /// Of the check under way: its steps so far, where its stack began, and when it did.
    static CHECK: Cell<Option<(u32, usize, Instant)>> = const { Cell::new(None) };
}

pub struct JsonSchema {
    /// `None` only while it is dropped.
    validator: Option<Validator>,
    pub title: String,
    pub is_string: bool,
    /// The properties that it names, at any depth.
    names: HashSet<String>,
}

struct Referred(Vec<(String, Value)>);
struct Step;
struct MultipleOf(Decimal);

impl JsonSchema {
    pub fn parse(sources: &Sources) -> Result<Self, String> {
        let (mut files, mut references, mut names) = (Vec::new(), 0, HashSet::new());
        for source in &sources.files {
            let mut schema = source.json()?;
            let is_old =
                !schema["$schema"].as_str().is_some_and(|draft| draft.contains("/draft/20"));
            // A registry takes a schema that names no draft for draft 7.
            if let Some(schema) = schema.as_object_mut() {
                schema.entry("$schema").or_insert("http://json-schema.org/draft-07/schema#".into());
            }
            each_part(&mut schema, &mut |part| {
                let properties = part.get("properties").and_then(Value::as_object);
                names.extend(properties.into_iter().flat_map(Map::keys).cloned());
                references += usize::from(add_step(part, is_old));
            });
            files.push((source.name.clone(), schema));
        }
        if references > MAX_REFERENCES {
            return Err("it has more than 10,000 references".to_owned());
        }
        let (name, root) = files[0].clone();
        let validator = jsonschema::options()
            .with_base_uri(address_of(&name).map_or(BASE.to_owned(), String::from))
            .with_retriever(Referred(files))
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(100_000))
            // Writers do not check `format`, so their records need not pass.
            .should_validate_formats(false)
            .with_keyword(STEP, |_, _, _| Ok(Box::new(Step)))
            .with_keyword("multipleOf", |_, factor, _| {
                let factor = Decimal::parse(&factor.to_string())
                    .ok()
                    .filter(|factor| factor.unscaled.sign() == Sign::Plus);
                Ok(Box::new(MultipleOf(
                    factor.ok_or_else(|| ValidationError::schema("`multipleOf` is not above 0"))?,
                )))
            })
            .build(&root)
            .map_err(|error| error.to_string())?;
        let title = root["title"].as_str().unwrap_or_default().to_owned();
        Ok(Self { validator: Some(validator), title, is_string: root["type"] == "string", names })
    }

    pub fn check(&self, bytes: &[u8]) -> Fit {
        if bytes.len() > MAX_BYTES {
            return Err(Misfit::new("is larger than 32 MiB"));
        }
        let value: Value = serde_json::from_slice(bytes)
            .map_err(|error| Misfit::new(format!("is not JSON: {error}")))?;
        let validator = self.validator.as_ref().expect("it is not being dropped");
        CHECK.set(Some((0, stack_position(), Instant::now())));
        let checked = catch_unwind(AssertUnwindSafe(|| {
            validator.validate(&value).map_err(|error| self.misfit(&value, &error))
        }));
        CHECK.set(None);
        checked.unwrap_or_else(|_| {
            Err(Misfit::new("takes its schema's references too many steps, or too deep"))
        })
    }

    fn misfit(&self, whole: &Value, error: &ValidationError<'_>) -> Misfit {
        let mut misfit = Misfit::new(format!("breaks a rule: {}", error.masked_with("the value")));
        let mut path = error.instance_path().as_str();
        while let Some((outer, step)) = path.rsplit_once('/') {
            misfit = match (whole.pointer(outer), step.parse()) {
                (Some(Value::Array(_)), Ok(index)) => misfit.in_item(index),
                _ if self.names.contains(step) => misfit.in_field(step),
                _ => misfit.in_map(),
            };
            path = outer;
        }
        misfit
    }
}

/// A long chain of references is dropped by as many nested calls.
impl Drop for JsonSchema {
    fn drop(&mut self) {
        let validator = self.validator.take();
        let _ = on_large_stack(move || drop(validator));
    }
}

/// The files that a schema refers to, as it writes them.
pub fn references(source: &Source) -> Result<Vec<String>, String> {
    let mut found = Vec::new();
    each_part(&mut source.json()?, &mut |part| {
        let target =
            part.get("$ref").and_then(Value::as_str).and_then(|target| target.split('#').next());
        found.extend(target.filter(|file| !file.is_empty()).map(str::to_owned));
    });
    Ok(found)
}

/// Visits each object that is a schema, from the inside out.
fn each_part(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match schema {
        Value::Array(parts) => parts.iter_mut().for_each(|part| each_part(part, visit)),
        Value::Object(part) => {
            for (keyword, value) in part.iter_mut() {
                match (keyword.as_str(), value) {
                    ("const" | "enum" | "default" | "examples", _) => {}
                    (
                        "properties" | "patternProperties" | "definitions" | "$defs"
                        | "dependencies" | "dependentSchemas",
                        Value::Object(by_name),
                    ) => by_name.values_mut().for_each(|part| each_part(part, visit)),
                    (_, value) => each_part(value, visit),
                }
            }
            visit(part);
        }
        _ => {}
    }
}

/// Returns whether this part has a reference. Up to draft 7, the rules beside one do not count.
fn add_step(part: &mut Map<String, Value>, is_old: bool) -> bool {
    let keywords = ["$ref", "$recursiveRef", "$dynamicRef"];
    let reference: Map<_, _> =
        keywords.iter().filter_map(|keyword| part.remove_entry(*keyword)).collect();
    if reference.is_empty() {
        return false;
    } else if is_old {
        part.retain(|keyword, _| {
            ["$schema", "$id", "title", "definitions", "$defs", "components"]
                .contains(&keyword.as_str())
        });
    }
    if let Value::Array(all) = part.entry("allOf").or_insert(json!([])) {
        all.extend([json!({STEP: true}), reference.into()]);
    }
    true
}

fn address_of(name: &str) -> Option<Url> {
    Url::parse(BASE).ok()?.join(name).ok()
}

#[inline(never)]
fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Nothing is ever fetched. A reference's name is what its `$ref` says, which the library has since
/// joined to whatever `$id` or file it stands in.
impl Retrieve for Referred {
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        let uri = uri.as_str();
        let exact = self
            .0
            .iter()
            .find(|(name, _)| address_of(name).is_some_and(|address| address.as_str() == uri));
        let by_end = self.0.iter().filter(|(name, _)| {
            uri.ends_with(&format!("/{}", name.trim_start_matches(['.', '/'])))
        });
        let found = exact.or(by_end.max_by_key(|(name, _)| name.len()));
        Ok(found.ok_or("it is not among the schemas that this one refers to")?.1.clone())
    }
}

impl<'i> Keyword<'i> for Step {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(value);
        Ok(())
    }

    /// A failure would only send the library on to its next alternative, so this unwinds.
    fn is_valid(&self, _: &'i Value) -> bool {
        if let Some((steps, stack, began)) = CHECK.get() {
            let is_late = steps % 1024 == 1023 && began.elapsed() > MAX_TIME;
            if steps >= MAX_STEPS || is_late || stack.abs_diff(stack_position()) > MAX_STACK_BYTES {
                resume_unwind(Box::new(()));
            }
            CHECK.set(Some((steps + 1, stack, began)));
        }
        true
    }
}

/// By the numbers' decimal digits. In binary, 19.99 is no multiple of 0.01.
impl<'i> Keyword<'i> for MultipleOf {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        let problem =
            || ValidationError::custom(format!("the value is not a multiple of {}", self.0.text()));
        self.is_valid(value).then_some(()).ok_or_else(problem)
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        let Value::Number(number) = value else { return true };
        let units = Decimal::parse(&number.to_string())
            .ok()
            .and_then(|number| number.at_scale(self.0.scale));
        units.is_some_and(|units| (units % &self.0.unscaled).sign() == Sign::NoSign)
    }
}
