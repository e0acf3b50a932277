//! The random splitter's cut: drawn uniformly between a feature's least and greatest value in the node.

use crate::data::Feature;
use crate::impurity::{Criterion, add};
use crate::split::{CutAt, Division, FeatureSearch};
use crate::util::numeric::Random;

impl<C: Criterion> FeatureSearch<'_, C> {
    pub(in crate::split) fn random_threshold(
        &self,
        feature: &Feature,
        mut random: Random,
    ) -> Option<(f64, Division)> {
        let [lowest, highest] = self.values.extremes();
        if lowest == highest {
            return self.known_from_missing(self.values.missing.as_ref()?);
        }
        // Ordinal levels count as evenly spaced.
        let value_of =
            |rank: u32| if feature.is_ordinal() { rank.into() } else { feature.value_of_rank(rank) };
        let [low, high] = [lowest, highest].map(value_of);
        let share = random.fraction();
        let drawn = low.max(f64::MIN) * (1.0 - share) + high.min(f64::MAX) * share;
        let at = if (low..high).contains(&drawn) { drawn } else { low };

        let n_first = if feature.is_ordinal() { at as u32 + 1 } else { feature.n_ranks_up_to(at) };
        let (mut first, neighbours) = self.values.below(n_first);
        let missing_branch = self.values.missing.as_ref().map(|missing| {
            let branch = random.below(2) as u32;
            if branch == 0 {
                add(&mut first, missing);
            }
            branch
        });
        self.single_cut(first, CutAt::Between(neighbours, Some(at)), missing_branch)
    }
}
