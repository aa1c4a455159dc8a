//! A CEL expression about one object.

use std::{
    collections::HashMap,
    fmt,
    hash::{Hash, Hasher},
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr},
};
use serde_json::Value;

/// The variables beside `self`.
const FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "status", "data"];
/// The parser and the interpreter recurse, and these keep them within their stacks.
const LONGEST: usize = 4096;
const DEEPEST: u16 = 32;
/// The generated parser has very large frames, above all when it is not optimised.
const PARSER_STACK: usize = 64 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    // It fails only where a name is declared twice.
    let _ = environment.add_extension(cel::extensions::strings);
    Arc::new(environment)
});

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    /// On one line, however it was written.
    text: Arc<str>,
    tree: Arc<IdedExpr>,
}

/// A field that an expression reads and the object does not have yet.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Absent(String);

impl Expression {
    pub(crate) fn compile(source: &str) -> Result<Self, String> {
        if source.len() > LONGEST {
            return Err(format!("the expression is longer than {LONGEST} bytes"));
        }
        let text = Vec::from_iter(source.lines().map(str::trim)).join(" ");
        let refuse = |cause: String| format!("the expression {text:?} is not valid: {cause}");
        let tree = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(PARSER_STACK);
            let parser = thread.spawn_scoped(scope, || parse(source));
            let parsed = parser.map_err(|error| error.to_string())?.join();
            parsed.unwrap_or_else(|_| Err("it cannot be parsed".to_owned()))
        });
        let tree = tree.map_err(refuse)?;
        if context(&Value::Null)
            .resolve(&tree)
            .is_ok_and(|constant| !matches!(constant, cel::Value::Bool(_)))
        {
            return Err(refuse("it gives neither true nor false".to_owned()));
        }
        Ok(Self {
            text: text.trim().into(),
            tree: Arc::new(tree),
        })
    }

    /// The outer error is a fault of the expression, which no waiting ends.
    pub(crate) fn holds(&self, object: &Value) -> Result<Result<bool, Absent>, String> {
        match context(object).resolve(&self.tree) {
            Ok(cel::Value::Bool(answer)) => Ok(Ok(answer)),
            Ok(_) => Err(format!("`{self}` gives neither true nor false")),
            Err(ExecutionError::NoSuchKey(key)) => {
                Ok(Err(Absent(format!("there is no field {key}"))))
            }
            Err(ExecutionError::IndexOutOfBounds(_)) => {
                Ok(Err(Absent("a list is too short".to_owned())))
            }
            Err(ExecutionError::NoSuchOverload(error)) => {
                Err(format!("`{self}` cannot be evaluated: {error}"))
            }
            // The interpreter's other messages quote values, which may be a Secret's.
            Err(_) => Err(format!(
                "`{self}` cannot be evaluated: a value does not fit its operator or function"
            )),
        }
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let parser = ENVIRONMENT.parser().max_recursion_depth(DEEPEST);
    let tree = parser.parse(source).map_err(|errors| {
        errors.errors.first().map_or_else(String::new, |error| {
            format!("at {}:{}: {}", error.pos.0, error.pos.1, error.msg)
        })
    })?;
    check_names(&tree, &mut Vec::new())?;
    Ok(tree)
}

fn context(object: &Value) -> Context<'static, 'static> {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    let empty = Value::Object(serde_json::Map::new());
    for field in FIELDS {
        let value = object.get(field).filter(|value| !value.is_null());
        context.add_variable_from_value(field, convert(value.unwrap_or(&empty)));
    }
    let whole = if object.is_null() { &empty } else { object };
    context.add_variable_from_value("self", convert(whole));
    context
}

/// As Kubernetes does it: whole numbers are `int`, and a null field is an absent one.
fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(yes) => cel::Value::Bool(*yes),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => cel::Value::Int(whole),
            None => cel::Value::Float(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(convert)).into(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            let converted = present.map(|(key, value)| (key.clone(), convert(value)));
            converted.collect::<HashMap<_, _>>().into()
        }
    }
}

/// The interpreter meets a misspelt name only when it gets there, which may be in the middle of an update.
fn check_names<'e>(tree: &'e IdedExpr, bound: &mut Vec<&'e str>) -> Result<(), String> {
    let undeclared = |expr: Expr| {
        let result = context(&Value::Null).resolve(&IdedExpr { id: 0, expr });
        matches!(result, Err(ExecutionError::UndeclaredReference(_)))
    };
    let parts: Vec<&IdedExpr> = match &tree.expr {
        Expr::Ident(name) if !bound.contains(&name.as_str()) && undeclared(tree.expr.clone()) => {
            return Err(format!(
                "{name} is not one of {} and self; text needs quotes",
                FIELDS.join(", ")
            ));
        }
        Expr::Call(call) => {
            let name = &call.func_name;
            let bare = |target| {
                Expr::Call(CallExpr {
                    func_name: name.clone(),
                    target,
                    args: Vec::new(),
                })
            };
            let object = Box::new(IdedExpr {
                id: 0,
                expr: Expr::Ident("self".to_owned()),
            });
            let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
            if !is_operator && undeclared(bare(None)) && undeclared(bare(Some(object))) {
                return Err(format!("there is no function {name}"));
            }
            let target = call.target.as_deref();
            target.into_iter().chain(&call.args).collect()
        }
        Expr::Comprehension(each) => {
            check_names(&each.iter_range, bound)?;
            let outer = bound.len();
            bound.extend([each.iter_var.as_str(), each.accu_var.as_str()]);
            bound.extend(each.iter_var2.as_deref());
            let inner = [&each.loop_cond, &each.loop_step, &each.result];
            let result = (inner.into_iter()).try_for_each(|part| check_names(part, bound));
            bound.truncate(outer);
            return result;
        }
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => {
            let parts = map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            parts.collect()
        }
        Expr::Struct(_) | Expr::Unspecified => return Err("it cannot be evaluated".to_owned()),
        Expr::Ident(_) | Expr::Literal(_) => Vec::new(),
    };
    (parts.into_iter()).try_for_each(|part| check_names(part, bound))
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Absent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}
