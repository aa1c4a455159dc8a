//! Go templates, with errors that carry the template's line.
//!
//! A key that the data lacks is an error, whether it is asked for as `.Name` or with `index`.
//!
//! ```
//! use plimsoll_manifest::template;
//!
//! let data = serde_json::json!({"Version": "1.4.0"});
//! assert_eq!(template::render("a.gotmpl", "tag: {{ .Version }}", &data)?, "tag: 1.4.0");
//!
//! let error = template::render("a.gotmpl", "\ntag: {{ .Versoin }}", &data).unwrap_err();
//! assert_eq!(error.line(), Some(2));
//! # Ok::<(), plimsoll_manifest::Error>(())
//! ```

mod balance;
mod bounds;
mod output;

use std::sync::Arc;

use gotmpl::parse::Parser;
use gotmpl::{MissingKey, Template, TemplateError};
use serde_json::Value;

use self::output::Output;
use crate::error::excerpt;
use crate::{Error, Errors, Manifest, decode_text, limits, manifest};

/// The name of the file's own template, which no `define` can take.
const MAIN: &str = "\0main";

/// Renders the template `text`. `file` names it in errors.
pub fn render(file: &str, text: &str, data: &Value) -> Result<String, Error> {
    execute(file, text, data).map(|output| output.text)
}

/// Renders a template and reads the result as [`parse`](crate::parse) does.
///
/// The lines in origins and errors are the template's, however many its actions add or remove.
pub fn parse(file: &str, bytes: &[u8], data: &Value) -> Result<Vec<Manifest>, Errors> {
    let text = decode_text(file, bytes)?;
    if !text.contains("{{") {
        return manifest::parse_text(file, &text, |line| line);
    }
    let output = execute(file, &text, data)?;
    manifest::parse_text(file, &output.text, |line| output.source_line(line)).map_err(|errors| {
        errors.map(|error| {
            let line = error.line().map_or(0, |line| output.source_line(line));
            error.at_line(line)
        })
    })
}

/// Whether a template fails only because a function, or a key at the top of `data`, is unknown.
/// Another program that defines them may be able to render it.
pub fn lacks_a_name(bytes: &[u8], data: &Value) -> bool {
    let text = decode_text("", bytes).unwrap_or_default();
    if bounds::action_bytes(&text) > limits::TEMPLATE_ACTION_BYTES {
        return false;
    }
    let failure = |data: &Value| run(&text, data, &mut Output::default()).err();
    match (failure(data), data.as_object()) {
        (Some(TemplateError::UndefinedFunction(_)), _) => true,
        (Some(TemplateError::MissingKey { key }), Some(top)) => {
            // If the key is still missing once the top level has it, it is a nested key.
            let mut wider = top.clone();
            wider.entry(&*key).or_insert("".into());
            let again = failure(&wider.into());
            !matches!(again, Some(TemplateError::MissingKey { key: again }) if again == key)
        }
        _ => false,
    }
}

fn run(text: &str, data: &Value, output: &mut Output) -> Result<(), TemplateError> {
    Parser::new(text, "{{", "}}")
        .and_then(Parser::parse)
        .and_then(|(main, defines)| {
            balance::check(text, &main)?;
            let mut template = bounds::bounded(Template::new(MAIN))
                .missing_key(MissingKey::Error)
                .func("index", index);
            let defined = defines
                .into_iter()
                .map(|define| (define.name.to_string(), define.body));
            for (name, mut tree) in defined.chain([(MAIN.to_owned(), main)]) {
                output::mark(&mut tree, text);
                template = template.add_parse_tree(&name, tree);
            }
            template.execute_template_fmt(output, MAIN, &convert(data))
        })
}

fn execute(file: &str, text: &str, data: &Value) -> Result<Output, Error> {
    if bounds::action_bytes(text) > limits::TEMPLATE_ACTION_BYTES {
        let limit = limits::TEMPLATE_ACTION_BYTES >> 10;
        let cause = format!("the template's actions pass the limit of {limit} KiB");
        return Err(Error::new(file, cause));
    }
    let mut output = Output::default();
    let cause = match run(text, data, &mut output) {
        Ok(()) => return Ok(output),
        Err(
            TemplateError::Parse {
                line, col, message, ..
            }
            | TemplateError::Lex {
                line, col, message, ..
            },
        ) => {
            return Err(Error::new(file, format!("not a valid template: {message}")).at(line, col));
        }
        Err(TemplateError::MissingKey { key }) => {
            format!(
                "the template asks for {:?}, which is not set{}",
                excerpt(&key),
                suggestion(&key, data)
            )
        }
        Err(TemplateError::Write | TemplateError::RangeIterLimit) => format!(
            "the template passes the limit of {} steps or {} MiB of output",
            limits::TEMPLATE_STEPS,
            limits::FILE_BYTES >> 20
        ),
        Err(error) => format!("the template failed: {error}"),
    };
    Err(Error::new(file, cause).at_line(output.line))
}

fn suggestion(key: &str, data: &Value) -> String {
    let top = data.as_object().into_iter().flatten();
    let nested = top
        .clone()
        .filter_map(|(_, value)| value.as_object())
        .flatten();
    crate::typed::closest(key, top.chain(nested).map(|(name, _)| name.as_str()))
        .map(|name| format!("; did you mean {name:?}?"))
        .unwrap_or_default()
}

/// Go's `index` gives nothing for a missing key, which would ship a manifest with no image.
fn index(arguments: &[gotmpl::Value]) -> gotmpl::Result<gotmpl::Value> {
    let Some((collection, keys)) = arguments.split_first() else {
        return Err(TemplateError::ArgCount {
            name: "index".into(),
            expected: 2,
            got: 0,
        });
    };
    keys.iter().try_fold(collection.clone(), |collection, key| {
        match (&collection, key) {
            (gotmpl::Value::Map(map), gotmpl::Value::String(key)) if !map.contains_key(key) => {
                Err(TemplateError::MissingKey {
                    key: key.to_string(),
                })
            }
            _ => collection.index(key),
        }
    })
}

fn convert(value: &Value) -> gotmpl::Value {
    use gotmpl::Value as Go;
    match value {
        Value::Null => Go::Nil,
        Value::Bool(value) => Go::Bool(*value),
        Value::Number(number) => (number.as_i64().map(Go::Int))
            .or_else(|| number.as_u64().map(Go::Uint))
            .or_else(|| number.as_f64().map(Go::Float))
            .unwrap_or(Go::Nil),
        Value::String(text) => Go::String(text.as_str().into()),
        Value::Array(items) => Go::List(items.iter().map(convert).collect()),
        Value::Object(map) => Go::Map(Arc::new(
            map.iter()
                .map(|(key, value)| (key.as_str().into(), convert(value)))
                .collect(),
        )),
    }
}
