//! The machine-config operator's loop.
