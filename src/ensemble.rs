//! Fitting many trees with the one grower.

pub mod boost;
pub mod forest;
