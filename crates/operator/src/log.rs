//! The operators' log: one line an event, whatever the event's text holds.

use std::{
    io::{self, Write},
    sync::OnceLock,
};

use tracing::Level;
use tracing_subscriber::{Layer, filter::dynamic_filter_fn, fmt, layer::SubscriberExt};

static FORMAT: OnceLock<Format> = OnceLock::new();

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub(crate) struct LogArgs {
    /// The form of each log line
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    /// The least important lines to show: error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        value_name = "LEVEL",
        env = "PLIMSOLL_LOG",
        default_value = "info"
    )]
    log_level: Level,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    pub(crate) fn install(&self) {
        let lines = fmt::layer()
            .with_writer(|| OneLine)
            .with_ansi(false)
            .with_target(false);
        let lines = match FORMAT.get_or_init(|| self.log_format) {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // Only our own crates: a library's debug lines could hold a header or a body.
        let level = self.log_level;
        let ours = dynamic_filter_fn(move |line, _| {
            Some(*line.level()) <= plimsoll_runtime::requested_log_level().max(Some(level))
                && line.target().starts_with("plimsoll")
        });
        let _ = tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(lines).with(ours),
        );
    }
}

/// Logs the error that ends the program if the log is in JSON, and returns whether it is.
pub(crate) fn fatal_as_json(message: &str) -> bool {
    let json = FORMAT.get() == Some(&Format::Json);
    if json {
        tracing::error!("{message}");
    }
    json
}

/// Each write is one whole event.
struct OneLine;

impl Write for OneLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = escape(String::from_utf8_lossy(event).trim_end_matches('\n')) + "\n";
        // A closed log must not stop the operator.
        let _ = io::stderr().write_all(line.as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Escapes as JSON does, since a line may be JSON, which `plimsoll_text::escape` would break.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            _ if plimsoll_text::needs_escape(c) => {
                escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
