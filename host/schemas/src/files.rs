//! Schemas in the user's own files, with the files that they refer to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::avro::Avro;
use crate::schema::{Language, Schema};
use crate::{Source, Sources};

/// Gives a file's text, or says why not.
type Read<'a> = &'a dyn Fn(&Path) -> Result<String, String>;

/// One schema for each file that was listed.
#[derive(Clone)]
pub struct SchemaFiles(Arc<[SchemaFile]>);

#[derive(Clone)]
pub(crate) struct SchemaFile {
    pub sources: Arc<Sources>,
    pub schema: Schema,
}

impl PartialEq for SchemaFiles {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(|file| &file.sources).eq(other.0.iter().map(|file| &file.sources))
    }
}

impl SchemaFiles {
    /// There is at least one path. The error names the file.
    pub fn load(paths: &[PathBuf], read: Read<'_>) -> Result<Self, String> {
        let about =
            |path: &Path, why| format!("the schema {} cannot be used: {why}", path.display());
        let listed =
            paths.iter().map(|path| read_listed(path, read).map_err(|why| about(path, why)));
        let listed: Vec<(Language, Source)> = listed.collect::<Result<_, _>>()?;
        let load = |(path, root): (&PathBuf, &(Language, Source))| {
            let sources =
                gather(path, root.clone(), &listed, read).map_err(|why| about(path, why))?;
            let schema = Schema::compile(&sources).map_err(|why| about(path, why))?;
            Ok(SchemaFile { sources: Arc::new(sources), schema })
        };
        paths.iter().zip(&listed).map(load).collect::<Result<_, String>>().map(Self)
    }

    pub fn has_type(&self, name: &str) -> bool {
        self.find(Some(name)).is_some()
    }

    /// The file with that type, or else the first.
    pub(crate) fn find(&self, name: Option<&str>) -> Option<SchemaFile> {
        self.0.iter().find_map(|file| {
            let schema =
                name.map_or_else(|| Some(file.schema.clone()), |name| file.schema.named(name))?;
            Some(SchemaFile { sources: file.sources.clone(), schema })
        })
    }
}

fn read_listed(path: &Path, read: Read<'_>) -> Result<(Language, Source), String> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let language = match extension.to_str() {
        Some("avsc") => Language::Avro,
        Some("proto") => Language::Protobuf,
        Some("json") => Language::JsonSchema,
        _ => return Err("its name does not end in .avsc, .proto or .json".to_owned()),
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut source = Source { name, text: read(path)? };
    if language == Language::Avro {
        source.name = Avro::outline(&source)?.0;
    }
    Ok((language, source))
}

/// An Avro schema finds its types among the listed files, and the others name their own files.
fn gather(
    path: &Path,
    (language, root): (Language, Source),
    listed: &[(Language, Source)],
    read: Read<'_>,
) -> Result<Sources, String> {
    let (mut sources, mut paths) = (Sources { language, files: vec![root] }, vec![path.to_owned()]);
    for index in 0.. {
        let Some(file) = sources.files.get(index) else { break };
        for name in language.imports(file)? {
            let found = match language {
                _ if sources.files.iter().any(|file| file.name == name) => None,
                Language::Avro => listed
                    .iter()
                    .find(|(_, file)| file.name == name)
                    .map(|(_, file)| (path.to_owned(), file.text.clone())),
                _ => match locate(language, &name, &paths[index]) {
                    Some(path) => Some((path.clone(), read(&path)?)),
                    None => None,
                },
            };
            if let Some((path, text)) = found {
                paths.push(path);
                sources.files.push(Source { name, text });
                sources.check_size()?;
            }
        }
    }
    Ok(sources)
}

/// An import's path starts at a folder somewhere above the file. A URL is looked for beside it.
fn locate(language: Language, name: &str, from: &Path) -> Option<PathBuf> {
    let name = if name.contains("://") { name.rsplit('/').next()? } else { name };
    let folders =
        from.ancestors().skip(1).take(if language == Language::Protobuf { usize::MAX } else { 1 });
    folders.map(|folder| folder.join(name)).find(|path| path.is_file())
}
