//! The operand versions that an operator reports.
