//! `${NAME}`, `${NAME:-default}` and `${file:PATH}` in strings. What they bring in is never expanded again.

use toml::Spanned;
use toml::de::DeValue;

use crate::ConfigError;
use crate::source::Source;

type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

impl<'a> Source<'a> {
    pub fn interpolate(&mut self, env: Env<'_>) -> Result<(), ConfigError> {
        let mut root = self.root.clone();
        root.get_mut().iter_mut().try_for_each(|(_, value)| self.visit(value, env))?;
        self.root = root;
        Ok(())
    }

    fn visit(&self, value: &mut Spanned<DeValue<'a>>, env: Env<'_>) -> Result<(), ConfigError> {
        let start = value.span().start;
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => {
                let expanded = self.expand(text, env);
                *text = expanded
                    .map_err(|(problem, fix)| self.place_at(Some(start)).error(problem, fix))?
                    .into();
                Ok(())
            }
            DeValue::Array(items) => items.iter_mut().try_for_each(|item| self.visit(item, env)),
            DeValue::Table(table) => {
                table.iter_mut().try_for_each(|(_, item)| self.visit(item, env))
            }
            _ => Ok(()),
        }
    }

    fn expand(&self, mut rest: &str, env: Env<'_>) -> Result<String, (String, String)> {
        const LITERAL: &str = "for a literal `${`, write `$${`";
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                rest = after;
                continue;
            }
            let unclosed =
                || ("`${` has no closing `}`".to_owned(), format!("close it; {LITERAL}"));
            let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
            let value = match name.strip_prefix("file:") {
                Some(path) => self
                    .read_file(&self.resolve(path))
                    .map(|text| text.trim_end_matches(['\r', '\n']).to_owned())
                    .map_err(|error| (format!("{}: {}", error.place, error.problem), error.fix))?,
                None if name.contains("${") => {
                    return Err((
                        "there is a `${` inside another".to_owned(),
                        "give a default as plain text".to_owned(),
                    ));
                }
                // As in a shell, an empty variable counts as unset here.
                None if let Some((name, default)) = name.split_once(":-") => {
                    env(name).filter(|value| !value.is_empty()).unwrap_or(default.to_owned())
                }
                None => env(name).ok_or_else(|| {
                    (
                        format!("the environment variable {name} is not set"),
                        format!("set it, or write ${{{name}:-default}}; {LITERAL}"),
                    )
                })?,
            };
            expanded.extend([before, &value]);
            rest = after;
        }
        Ok(expanded + rest)
    }
}
