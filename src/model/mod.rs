//! Fitted trees, how they combine, and their file. None of it depends on training.

pub mod ensemble;
pub mod format;
pub mod label;
pub mod rounding;
pub mod rule;
pub mod tree;
