//! The one rule that turns class weights or probabilities into a label, for prediction and for pruning.

use crate::util::numeric::first_largest;

/// The first of the classes that are most likely up to rounding.
#[inline]
pub fn choose(shares: &[f64]) -> usize {
    first_largest(shares)
}
