//! The core of rtree: split search, impurity, pruning, prediction and the model file.
//!
//! The Python package is the only supported interface; these items may change in any release.
//!
//! docs/architecture.md traces a fit and a prediction through these modules. In the list of them below, each
//! uses only those before it.
//!
//! | Term | Meaning |
//! |---|---|
//! | rank | A value's position among its column's distinct values. Missing ranks last. |
//! | level | A value of a categorical column, held as its code. |
//! | cost | A node's weight × impurity. `Costs` are those of wrong labels. |
//! | decrease | The impurity decrease of a split: the node's cost less its children's. |
//! | gain | The decrease for each unit of the node's weight. |
//! | tolerance | The tie tolerance: two decreases this close are equal, and the earlier wins. |
//! | sample | A row's label and weight as integers. |
//! | statistic | The sums over a set of samples that a criterion scores. Each sum is a cell. |
//! | encoded | In a node's fixed point. A split's decrease is its branches' scores less the node's. |
//! | sweep | The running statistic of a scan, as rows move to the first branch. |
//! | kept, real | Scaled by the power of two in `Units`, and in the user's own units. |
//! | node index | A node's rows arranged by one feature: a histogram, buckets or a sorted list. |
//! | shard | Consecutive rows of a table that lies on several machines. |
//! | spread | Sent down every branch in fractions, as C4.5 does with a missing value. |

pub mod error;
pub mod util;

pub mod model;
pub mod params;

pub mod data;

pub mod predict;

pub mod shap;

mod impurity;

pub mod node_index;

mod histogram;

mod split;

pub mod grow;

pub mod prune;

pub mod edit;
pub mod ensemble;

pub mod distributed;
pub mod optimal;

#[cfg(feature = "python")]
mod python;
#[cfg(test)]
mod testing;
