use std::fmt;
use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use penstock_runtime::log_queue;
use tracing::{Event, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::fmt::{FmtContext, FormatEvent};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

#[derive(Args)]
pub struct Options {
    /// How log lines are written to standard error
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "PENSTOCK_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: Format,
    /// A level, or directives such as `warn,handler=info` [default for run: info]
    #[arg(long, global = true, value_name = "FILTER", env = "PENSTOCK_LOG", value_parser = filter)]
    log_level: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// A bare word that is no level would be taken for a target, and would silence everything else.
fn filter(text: &str) -> Result<String, String> {
    for directive in text.split(',') {
        let level = directive.rsplit('=').next().unwrap_or_default().trim();
        if level.parse::<tracing::level_filters::LevelFilter>().is_err() {
            return Err(format!("`{level}` is not a level; use error, warn, info, debug or trace"));
        }
    }
    EnvFilter::try_new(text).map(|_| text.to_owned()).map_err(|error| error.to_string())
}

/// Makes a handler's `fields` an object in the line. They reach the logger as its text.
struct NestedFields<F>(F);

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: FormatEvent<S, JsonFields>>
    FormatEvent<S, JsonFields> for NestedFields<F>
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        if event.metadata().target() != "handler" {
            return self.0.format_event(context, writer, event);
        }
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        // Inside a string, these quotes would be escaped.
        let Some(start) = line.find(r#","fields":""#).map(|at| at + r#","fields":"#.len()) else {
            return writer.write_str(&line);
        };
        let mut rest = serde_json::Deserializer::from_str(&line[start..]).into_iter::<String>();
        let fields = rest.next().and_then(Result::ok).ok_or(fmt::Error)?;
        write!(writer, "{}{fields}{}", &line[..start], &line[start + rest.byte_offset()..])
    }
}

impl Options {
    /// A host's lines are `queued`, since it must go on while nobody reads them.
    pub fn install(&self, default_filter: &str, queued: bool) {
        let writer = match queued && log_queue::start().is_ok() {
            true => {
                // The usual hook writes to standard error itself.
                std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
                BoxMakeWriter::new(|| log_queue::Writer)
            }
            false => BoxMakeWriter::new(io::stderr),
        };
        let lines = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Json => lines
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .map_event_format(NestedFields)
                .boxed(),
            Format::Text => {
                let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
                lines.compact().with_target(false).with_ansi(colour).boxed()
            }
        };
        // The ZooKeeper library logs each session's password. No directive can outrank a second filter.
        let no_secrets = filter_fn(|line| !line.target().starts_with("zookeeper_async"));
        // The state store's library reports its routine work as news. A later directive outranks these.
        let level = self.log_level.as_deref().unwrap_or(default_filter);
        let wanted = EnvFilter::new(format!("fjall=error,lsm_tree=error,{level}"));
        tracing_subscriber::registry().with(lines).with(wanted).with(no_secrets).init();
    }

    pub fn fatal(&self, error: &anyhow::Error, queued: bool) {
        match self.log_format {
            Format::Json => tracing::error!("{error:#}"),
            Format::Text if queued => {
                _ = log_queue::Writer.write(format!("error: {error:#}\n").as_bytes())
            }
            Format::Text => eprintln!("error: {error:#}"),
        }
    }
}
