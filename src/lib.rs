//! The core of rtree: split search, impurity, pruning, prediction and the model file.
//!
//! The Python package is the only supported interface; these items may change in any release.
//!
//! | Term | Meaning |
//! |---|---|
//! | rank | A value's position among its column's distinct values. Missing ranks last. |
//! | level | A value of a categorical column, held as its code. |
//! | cost | A node's weight × impurity. |
//! | fall | A node's cost less its children's. Gain is the decrease for each unit of weight. |
//! | noise | The width within which two scores are tied. |
//! | bar | The decrease that a split must exceed to be the best so far. |
//! | sample | A row's label and weight as integers. |
//! | view | A node's rows by one feature: a histogram, or a sorted list. |
//! | spread | Sent down every branch in fractions. |
//! | link | An inner node, as pruning sees it. |
//!
//! Each module uses only those listed before it.

pub mod error;
pub mod util;

pub mod model;
pub mod params;

pub mod data;

pub mod predict;

mod impurity;

pub mod node_index;

mod histogram;

mod split;

pub mod grow;

pub mod prune;

pub mod ensemble;

#[cfg(feature = "python")]
mod python;
#[cfg(test)]
mod testing;
