//! Choosing among features by gain ratio, which stops a split from winning on its many branches alone.

use super::{Candidate, NodeSearch};
use crate::data::Feature;
use crate::data::targets::entropy;
use crate::impurity::Criterion;
use crate::params::{COUNT_TOLERANCE, Selection};
use crate::util::numeric::TIE_TOLERANCE;

/// How far below the average gain C4.5 lets a feature be.
const C45_GAIN_SLACK: f64 = 1e-3;
/// C4.5 leaves a feature out of the average gain if it has at least this many levels per training row.
const C45_MANY_LEVELS: f64 = 0.3;

impl<C: Criterion> NodeSearch<'_, C> {
    pub(super) fn best_by_ratio(&self, candidates: Vec<Candidate>) -> Option<Candidate> {
        let is_c45 = self.splitter.params.selection == Selection::C45;
        let features = &self.splitter.data.features;
        let averages_all = !is_c45 || features.iter().all(|feature| self.has_many_levels(feature));
        let averaged =
            candidates.iter().filter(|it| averages_all || !self.has_many_levels(&features[it.feature]));
        let (sum, count) = averaged.fold((0.0, 0u32), |(sum, count), it| (sum + self.gain(it), count + 1));
        if count == 0 {
            return None;
        }
        let (slack, tie, mut best_so_far) = match is_c45 {
            true => (C45_GAIN_SLACK, COUNT_TOLERANCE, COUNT_TOLERANCE),
            false => (TIE_TOLERANCE, TIE_TOLERANCE, f64::NEG_INFINITY),
        };
        let mut best = None;
        for candidate in candidates.into_iter().filter(|it| self.gain(it) >= sum / f64::from(count) - slack) {
            let ratio = self.gain_ratio(&candidate);
            if ratio > best_so_far {
                (best, best_so_far) = (Some(candidate), ratio + tie);
            }
        }
        best
    }

    /// The impurity decrease per unit of the node's weight.
    pub fn gain(&self, candidate: &Candidate) -> f64 {
        let scales = self.node.criterion.scales();
        let weight = self.node.criterion.size(&self.node.total).weight as f64 / scales.weight;
        if candidate.decrease > self.tolerance { candidate.decrease / scales.cost / weight } else { 0.0 }
    }

    pub fn gain_ratio(&self, candidate: &Candidate) -> f64 {
        let scored: f64 = candidate.weights().iter().sum();
        // C4.5 counts the rows with a missing value as one more branch.
        let total = match self.splitter.params.selection {
            Selection::C45 => self.node.criterion.size(&self.node.total).weight as f64,
            _ => scored,
        };
        let weights = candidate.weights().iter().copied().chain([total - scored]);
        self.gain(candidate) / entropy(weights.map(|weight| weight / total))
    }

    fn has_many_levels(&self, feature: &Feature) -> bool {
        let many = C45_MANY_LEVELS * self.splitter.units.real_weight(self.splitter.root_weight);
        feature.is_categorical && f64::from(feature.missing_rank) >= many - COUNT_TOLERANCE
    }
}
