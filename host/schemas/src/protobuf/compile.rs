//! From `.proto` files to their messages.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::MessageDescriptor;
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::{Compiler, Error};
use regex::Regex;

use super::standard;
use crate::{Source, Sources};

/// The compiler goes down a call for each level.
const MAX_BRACKETS: usize = 200;

struct Files(Vec<File>);

/// Returns the first message of the first file.
pub fn compile(sources: &Sources) -> Result<MessageDescriptor, String> {
    let files = sources.files.iter().map(parse).collect::<Result<_, _>>()?;
    let (mut compiler, root) = (Compiler::with_file_resolver(Files(files)), &sources.files[0].name);
    compiler.open_file(root).map_err(|error| format!("{error:?}"))?;
    let file = compiler.descriptor_pool().get_file_by_name(root);
    file.and_then(|file| file.messages().next()).ok_or_else(|| format!("{root} has no message"))
}

/// Whether the hidden messages of its maps are written out in it, so that every client counts them.
pub fn spells_out_maps(source: &Source) -> bool {
    source.text.contains("map_entry") || BASE64_STANDARD.decode(&source.text).is_ok()
}

/// The paths that a file imports.
pub fn imports(source: &Source) -> Result<Vec<String>, String> {
    Ok(parse(source)?.file_descriptor_proto().dependency.clone())
}

/// Some clients register a compiled file in base64, and some registries serve that as it came.
fn parse(Source { name, text }: &Source) -> Result<File, String> {
    if let Ok(compiled) = BASE64_STANDARD.decode(text) {
        let file = File::decode_file_descriptor_proto(&compiled[..])
            .map_err(|error| format!("{name}: {error}"))?;
        let mut file = file.file_descriptor_proto().clone();
        file.name = Some(name.clone());
        return Ok(File::from_file_descriptor_proto(file));
    }
    if depth(text) > MAX_BRACKETS {
        return Err(format!("{name} is nested more than {MAX_BRACKETS} deep"));
    }
    File::from_source(name, text).map_err(|error| format!("{error:?}"))
}

/// The most brackets that are open at once, outside of comments and strings.
fn depth(text: &str) -> usize {
    static PIECES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?s)//[^\n]*|#[^\n]*|/\*.*?\*/|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|[{}<>\[\]]"#,
        )
        .expect("a valid pattern")
    });
    let steps = PIECES.find_iter(text).scan(0_usize, |open, piece| {
        *open = match piece.as_str() {
            "{" | "<" | "[" => *open + 1,
            "}" | ">" | "]" => open.saturating_sub(1),
            _ => *open,
        };
        Some(*open)
    });
    steps.max().unwrap_or(0)
}

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        match (self.0.iter().find(|file| file.name() == name), standard::text_of(name)) {
            (Some(given), _) => Ok(given.clone()),
            (None, Some(text)) => File::from_source(name, &text),
            (None, None) => GoogleFileResolver::new().open_file(name),
        }
    }
}
