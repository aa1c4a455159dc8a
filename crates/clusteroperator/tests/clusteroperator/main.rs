//! The status machine. Its writer is tested through the operators, against a real API server.

mod exhaustive;
mod story;
mod table;
