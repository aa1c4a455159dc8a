//! Following objects: a query, its stream of events, and a cache of them.

mod cache;
mod item;
mod query;
mod stream;
mod watcher;

pub use cache::{Change, Watch};
pub use item::{Item, revision};
pub use query::Query;
pub use watcher::{WatchEvent, Watcher};
