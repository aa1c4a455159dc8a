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

use std::fmt;
use std::sync::Arc;

use gotmpl::parse::{CommandNode, Expr, ListNode, Node, Parser, PipeNode, TextNode};
use gotmpl::{MissingKey, Template, TemplateError};
use serde_json::Value;

use crate::error::excerpt;
use crate::{Error, Errors, Manifest, decode_text, limits, manifest};

/// The engine does not say where it failed, so we put marks that name a line before each node, and
/// take them out of the output. Decoded text holds no NUL.
const TEXT_MARK: &str = "\0text ";
const ACTION_MARK: &str = "\0action ";

/// The name of the file's own template, which no `define` can take.
const MAIN: &str = "\0main";

/// A function that we add after each command, so that no template doubles a string without end.
const BOUND: &str = "bound value";
const VALUE_BYTES: usize = 1 << 20;

/// Fills in the template `text`. `file` names it in errors.
pub fn render(file: &str, text: &str, data: &Value) -> Result<String, Error> {
    execute(file, text, data).map(|output| output.text)
}

/// Fills in a template and reads the result as [`parse`](crate::parse) does.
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

fn execute(file: &str, text: &str, data: &Value) -> Result<Output, Error> {
    let mut output = Output::default();
    let run = Parser::new(text, "{{", "}}")
        .and_then(Parser::parse)
        .and_then(|(main, defines)| {
            let mut template = Template::new(MAIN)
                .missing_key(MissingKey::Error)
                .func("index", index)
                .func(BOUND, bound);
            let defined = defines
                .into_iter()
                .map(|define| (define.name.to_string(), define.body));
            for (name, mut tree) in defined.chain([(MAIN.to_owned(), main)]) {
                mark_list(&mut tree);
                template = template.add_parse_tree(&name, tree);
            }
            template.execute_template_fmt(&mut output, MAIN, &convert(data))
        });
    let cause = match run {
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
        Err(TemplateError::Write) => format!(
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

#[derive(Default)]
struct Output {
    text: String,
    /// The template's line for each line of `text` that has begun.
    lines: Vec<u32>,
    /// The template's line that is running.
    line: usize,
    in_text: bool,
    steps: usize,
}

impl Output {
    fn source_line(&self, line: usize) -> usize {
        self.lines
            .get(line.saturating_sub(1))
            .map_or(self.line, |line| *line as usize)
    }
}

impl fmt::Write for Output {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        if let Some(line) = piece
            .strip_prefix(TEXT_MARK)
            .or_else(|| piece.strip_prefix(ACTION_MARK))
        {
            self.line = line.parse().unwrap_or(self.line);
            self.in_text = piece.starts_with(TEXT_MARK);
            self.steps += 1;
            return if self.steps > limits::TEMPLATE_STEPS {
                Err(fmt::Error)
            } else {
                Ok(())
            };
        }
        if self.text.len() + piece.len() > limits::FILE_BYTES {
            return Err(fmt::Error);
        }
        for part in piece.split_inclusive('\n') {
            if (self.text.is_empty() || self.text.ends_with('\n'))
                && self.lines.len() < limits::NODES
            {
                self.lines
                    .push(u32::try_from(self.line).unwrap_or(u32::MAX));
            }
            self.text.push_str(part);
            self.line += usize::from(self.in_text && part.ends_with('\n'));
        }
        Ok(())
    }
}

fn mark_list(list: &mut ListNode) {
    for mut node in std::mem::take(&mut list.nodes) {
        let marked = match &mut node {
            Node::Text(text) => Some((TEXT_MARK, text.pos)),
            Node::Action(action) => {
                bound_pipe(&mut action.pipe);
                Some((ACTION_MARK, action.pos))
            }
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                bound_pipe(&mut branch.pipe);
                mark_list(&mut branch.body);
                branch.else_body.iter_mut().for_each(mark_list);
                Some((ACTION_MARK, branch.pos))
            }
            Node::Template(call) => {
                call.pipe.iter_mut().for_each(bound_pipe);
                Some((ACTION_MARK, call.pos))
            }
            Node::List(inner) => {
                mark_list(inner);
                None
            }
            Node::Define(_) | Node::Break(_) | Node::Continue(_) => None,
        };
        if let Some((mark, pos)) = marked {
            list.nodes.push(Node::Text(TextNode {
                pos,
                text: format!("{mark}{}", pos.line).into(),
            }));
        }
        list.nodes.push(node);
    }
}

fn bound_pipe(pipe: &mut PipeNode) {
    for mut command in std::mem::take(&mut pipe.commands) {
        command.args.iter_mut().for_each(bound_expression);
        let pos = command.pos;
        pipe.commands.extend([
            command,
            CommandNode {
                pos,
                args: vec![Expr::Identifier(pos, BOUND.into())],
            },
        ]);
    }
}

fn bound_expression(expression: &mut Expr) {
    match expression {
        Expr::Pipe(_, pipe) => bound_pipe(pipe),
        Expr::Chain(_, inner, _) => bound_expression(inner),
        _ => {}
    }
}

fn bound(arguments: &[gotmpl::Value]) -> gotmpl::Result<gotmpl::Value> {
    match arguments.first() {
        Some(gotmpl::Value::String(text)) if text.len() > VALUE_BYTES => Err(TemplateError::Exec(
            format!("a value passes the limit of {} MiB", VALUE_BYTES >> 20),
        )),
        value => Ok(value.cloned().unwrap_or(gotmpl::Value::Nil)),
    }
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
