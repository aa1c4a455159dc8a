//! Plimsoll and its operands in real pods.

mod image;
