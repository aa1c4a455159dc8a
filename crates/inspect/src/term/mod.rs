//! Output for people and for programs.
//!
//! A command builds a [`Page`] and a [`Terminal`] draws it. Drawing is the one place where text
//! from a cluster is made inert, so no command can forget to.

mod line;
mod page;
mod terminal;
mod words;

pub use line::{Line, Style, inert};
pub use page::Page;
pub use terminal::{Format, OutputArgs, Terminal, json, note, print};
pub use words::{count, gist, span};
