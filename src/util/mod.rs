//! General utilities that do not depend on trees.

pub(crate) mod batched_loads;
pub mod exact_sum;
pub mod lanes;
pub mod memory;
pub mod numeric;
pub mod parallel;
pub(crate) mod simd;
pub(crate) mod sort;
pub mod totals;
