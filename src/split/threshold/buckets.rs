//! Branch and bound: the exact best cut of a many-valued feature at a large node, without a full sort.
//!
//! The feature's values are counted in 256 buckets. The best cut between buckets, over all features, is a
//! lower bound on the best split. Few buckets can hold a cut that reaches it, and only their rows are sorted.

use crate::data::{Feature, N_BUCKETS};
use crate::error::Result;
use crate::histogram::{count_buckets, group_len};
use crate::impurity::{CellOf, Criterion, Sweep, add};
use crate::node_index::{Column, NodeIndex, sorted_within};
use crate::split::strategy::IndexKind;
use crate::split::values::SortedValues;
use crate::split::{Division, FeatureSearch, NodeSearch, admitted};
use crate::util::parallel::Workers;
use crate::util::simd::note_run;
use crate::util::sort::Entry;

/// Bounds are lowered by this fraction, so that neither rounding nor a chain of ties hides a cut.
const MARGIN: f64 = 1e-6;

impl<C: Criterion> NodeSearch<'_, C> {
    fn lowered(&self, best_so_far: f64) -> f64 {
        best_so_far * (1.0 - MARGIN) - self.tolerance
    }

    /// Counts buckets for the columns that use them, and returns a lower bound on the best split's decrease.
    #[inline]
    pub(in crate::split) fn lower_bound(&self, columns: &mut [Column<C>], workers: &Workers) -> Result<f64> {
        let (splitter, node) = (self.splitter, self.node);
        if !(C::CAN_USE_BUCKETS && self.strategy.may_have_buckets) {
            return Ok(f64::NEG_INFINITY);
        }
        let uses_buckets = |column: &&mut Column<C>| match column.index {
            NodeIndex::Absent => self.index_kind(column.feature) == IndexKind::Buckets,
            _ => matches!(column.index, NodeIndex::Buckets(_)),
        };
        let mut bucketed = Vec::from_iter(columns.iter_mut().filter(uses_buckets));
        let len = group_len(bucketed.len(), workers.n_threads());
        let decreases = workers.map(bucketed.chunks_mut(len), |group| {
            let absent = group.iter_mut().map(|column| &mut **column).filter(|it| it.is_absent());
            count_buckets(absent, &splitter.data.features, node);
            Ok(group.iter().fold(0.0, |largest, column| match &column.index {
                NodeIndex::Buckets(bins) => self.best_between(bins).max(largest),
                _ => largest,
            }))
        })?;
        let largest = decreases.into_iter().fold(0.0, f64::max);
        Ok(if largest > 0.0 { self.lowered(largest) } else { f64::NEG_INFINITY })
    }

    /// The largest decrease of a cut between buckets, or 0.
    fn best_between(&self, bins: &[CellOf<C>]) -> f64 {
        let (criterion, mut first) = (&self.node.criterion, self.node.criterion.zero());
        let (total, mut sweep) =
            (criterion.size(&self.node.total), criterion.sweep(&mut first, &self.node.total));
        let mut best = 0.0;
        for bucket in bins.chunks_exact(2 * criterion.width()) {
            bucket.chunks_exact(criterion.width()).for_each(|half| sweep.push_bin(half));
            let size = sweep.first_size();
            if sweep.may_pass()
                && (1..total.weight).contains(&size.weight)
                && admitted(size, total, self.least).is_some()
            {
                best = sweep.decrease().max(best);
                sweep.set_best_so_far(best);
            }
        }
        best
    }

    /// The buckets that could have a cut above `best_so_far` inside or at either end. `None` if they hold
    /// over half of the rows, since a full sort, which descendants inherit, is then cheaper.
    pub(in crate::split) fn candidate_buckets(
        &self,
        bins: &[CellOf<C>],
        best_so_far: f64,
    ) -> Option<[bool; N_BUCKETS]> {
        let (criterion, mut first) = (&self.node.criterion, self.node.criterion.zero());
        let mut sweep = criterion.sweep(&mut first, &self.node.total);
        sweep.set_best_so_far(self.lowered(best_so_far));
        let (mut is_candidate, mut n_candidates) = ([false; N_BUCKETS], 0);
        for (is_candidate, bucket) in is_candidate.iter_mut().zip(bins.chunks_exact(2 * criterion.width())) {
            let (halves, before) = (<[_; 2]>::from(bucket.split_at(criterion.width())), sweep.first_size());
            let may_pass = sweep.may_pass_within(halves);
            halves.iter().for_each(|half| sweep.push_bin(half));
            let size = sweep.first_size() - before;
            *is_candidate = may_pass && size.weight > 0;
            n_candidates += if may_pass { size.rows } else { 0 };
        }
        (n_candidates <= sweep.first_size().rows / 2).then_some(is_candidate)
    }

    /// As `best_threshold`, scanning only the candidate buckets. If a cut between two buckets can beat
    /// `best_so_far`, both are candidates, so no cut is missed.
    pub(in crate::split) fn best_within(
        &self,
        feature: &Feature,
        bins: &[CellOf<C>],
        is_candidate: &[bool; N_BUCKETS],
        mut best_so_far: f64,
    ) -> Option<(f64, Division)> {
        note_run("buckets");
        let (node, criterion) = (self.node, &self.node.criterion);
        let entries =
            is_candidate.contains(&true).then(|| sorted_within(feature, &node.rows.ids, is_candidate))?;
        let (width, mut left) = (criterion.width(), entries.as_slice());
        let bucket = |number: usize| bins[2 * number * width..][..2 * width].chunks_exact(width);
        let is_ruled_out = |number: usize| {
            !is_candidate[number] && bucket(number).any(|half| criterion.size(half).weight > 0)
        };
        let bucket_of = |entry: &Entry| usize::from(feature.bucket_of_rank()(entry.key()));
        let (mut best, mut first, mut n_added) = (None, criterion.zero(), 0);
        while let Some(lowest) = left.first() {
            let start = bucket_of(lowest);
            let end = (start..N_BUCKETS).find(|&number| is_ruled_out(number)).unwrap_or(N_BUCKETS);
            let run = left.split_off(..left.partition_point(|entry| bucket_of(entry) < end))?;
            (n_added..start).flat_map(bucket).for_each(|half| add(&mut first, half));
            n_added = start;
            let values = SortedValues::of_sorted(run, feature, node);
            let search =
                FeatureSearch { node_search: self, criterion, direction: 0, values, scored: &node.total };
            if let Some(found) = search.best_after(&first, best_so_far) {
                best_so_far = found.0 + self.tolerance;
                best = Some(found);
            }
        }
        best
    }
}
