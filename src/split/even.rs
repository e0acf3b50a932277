//! A balanced split for when no split decreases the impurity. The usual tie-break would peel off one value
//! per node, which takes quadratic time and, for a categorical feature, quadratic space.

use super::{CutAt, Division, FeatureSearch, admitted};
use crate::data::Feature;
use crate::impurity::{Criterion, Sweep};
use crate::util::numeric::TIE_TOLERANCE;

/// Up to this many distinct values, peeling costs little and the usual tie-break applies.
pub const MAX_PEELED: usize = 12;

/// The length of the prefix of `weights` whose sum is nearest half the total. The shorter wins a tie.
pub fn nearest_half(weights: &[f64]) -> usize {
    let (total, mut below) = (weights.iter().sum::<f64>(), 0.0);
    let is_nearer = |weight: &&f64| {
        below += *weight;
        2.0 * below - *weight < total * (1.0 - TIE_TOLERANCE)
    };
    weights.iter().take_while(is_nearer).count().clamp(1, weights.len() - 1)
}

impl<C: Criterion> FeatureSearch<'_, C> {
    /// Splits the values at half their weight, with missing values second. `None` if the values are few or
    /// the split is not admissible.
    #[cold]
    pub(super) fn even_split(&self, feature: &Feature) -> Option<(f64, Division)> {
        let (mut ranks, levels): (Vec<_>, Vec<_>) = self.values.levels().into_iter().unzip();
        if levels.len() <= MAX_PEELED {
            return None;
        }
        let len = nearest_half(&Vec::from_iter(
            levels.iter().map(|level| level.size(self.criterion).weight as f64),
        ));
        let mut first = self.criterion.zero();
        levels[..len].iter().for_each(|level| level.add_to(&mut first));
        let has_missing = self.values.missing.is_some();
        if !feature.is_categorical {
            let at = CutAt::Between([ranks[len - 1], ranks[len]], None);
            return self.single_cut(first, at, has_missing.then_some(1));
        }
        let weights =
            admitted(self.criterion.size(&first), self.criterion.size(self.scored), self.node_search.least)?;
        ranks.extend(has_missing.then_some(feature.missing_rank));
        let sides = ranks.into_iter().enumerate().map(|(at, rank)| (rank, at >= len)).collect();
        let decrease = self.criterion.sweep(&mut first, self.scored).decrease();
        Some((decrease, Division::Subset { sides, weights }))
    }
}
