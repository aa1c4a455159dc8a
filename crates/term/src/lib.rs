#![doc = include_str!("../README.md")]

mod line;
mod page;
mod terminal;
mod words;

pub use line::{Line, Style, inert};
pub use page::Page;
pub use terminal::{Terminal, note};
#[expect(deprecated, reason = "it is released")]
pub use words::gist;
pub use words::{count, excerpt, shorten, span};
