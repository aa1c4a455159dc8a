//! Loading, selecting and ordering, on small payloads and on a real one.

mod real;
