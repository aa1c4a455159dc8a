//! The loop of an operator that rolls operands out in named tasks.
