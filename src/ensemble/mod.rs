//! Fitting ensembles of trees.

pub mod boost;
pub mod forest;
