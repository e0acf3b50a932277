//! Ordinal features: levels that are ranked in a given order, and so are cut like numbers.

use std::sync::Arc;

use super::ranks::narrowed;
use super::{Dataset, Distinct, Feature, with_ranks};
use crate::error::{Result, require};
use crate::model::rule::Rule;

impl Dataset {
    /// Ranks a column of level codes by `order`, which lists every code once. Any other value is missing.
    pub(super) fn order_levels(&mut self, number: usize, order: &[u32]) -> Result<()> {
        let (n_rows, missing_rank) = (self.n_rows as u32, order.len() as u32);
        let mut places = vec![missing_rank; order.len()];
        order
            .iter()
            .zip(0..)
            .for_each(|(&code, place)| places.get_mut(code as usize).into_iter().for_each(|it| *it = place));
        require(
            number < self.features.len() && !places.contains(&missing_rank),
            "An order must list every level.",
        )?;
        let feature = &mut self.features[number];
        let place_of =
            |code: f64| *places.get(code as usize).filter(|_| code >= 0.0).unwrap_or(&missing_rank);
        let new_ranks =
            Vec::from_iter((0..feature.n_ranks() as u32).map(|it| place_of(feature.value_of_rank(it))));
        feature.ranks = with_ranks!(&feature.ranks, rank_of => {
            narrowed((0..n_rows).map(|row| new_ranks[rank_of(row) as usize]), order.len() + 1)
        });
        feature.distinct = Arc::new(Distinct::F64(order.iter().copied().map(f64::from).collect()));
        (feature.missing_rank, feature.has_missing) = (missing_rank, new_ranks.contains(&missing_rank));
        (feature.is_categorical, feature.places) = (false, Some(places.into()));
        Ok(())
    }
}

impl Feature {
    /// For an ordinal feature, the rule that sends the ranks up to `last` to the first branch. It lists every
    /// level, so that prediction and the exports need know nothing of their order.
    #[inline]
    pub fn ordinal_cut(&self, last: u32) -> Option<Rule> {
        Some(Rule::Subset((0..).zip(self.places.as_ref()?.iter().map(|&place| place > last)).collect()))
    }

    pub fn is_ordinal(&self) -> bool {
        self.places.is_some()
    }
}
