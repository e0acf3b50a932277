//! The best threshold of a numeric feature. The submodules are the kernels, and `strategy` picks one.

pub mod all_pairs;
mod buckets;
mod random;
mod scalar_scan;
pub mod simd_scan;

use super::strategy::Scan;
use super::{CutAt, Division, FeatureSearch, Sides, admitted, at_least, difference};
use crate::impurity::{CellOf, Cells, Criterion, Scratch, Size, Sweep};
use crate::params::{COUNT_TOLERANCE, Selection};
use crate::util::numeric::TIE_TOLERANCE;

#[derive(Clone, Copy)]
struct Cut {
    decrease: f64,
    neighbours: [u32; 2],
    sides: Sides,
}

impl Cut {
    fn with_missing(self, missing_branch: Option<u32>) -> (f64, Division) {
        (
            self.decrease,
            Division::Cut { at: CutAt::Between(self.neighbours, None), missing_branch, sides: self.sides },
        )
    }
}

impl<C: Criterion> FeatureSearch<'_, C> {
    #[inline]
    pub(super) fn best_threshold(&self, best_so_far: f64) -> Option<(f64, Division)> {
        match &self.values.missing {
            Some(missing) => self.best_with_missing(missing, best_so_far),
            None if self.node_search.splitter.params.selection == Selection::C45 => self.best_for_c45(),
            None => Some(self.best_cut(None, self.node_search.least, best_so_far)?.with_missing(None)),
        }
    }

    /// The best cut, given that the rows with the statistic `first` are in the first branch already.
    pub(super) fn best_after(&self, first: &Cells<C>, best_so_far: f64) -> Option<(f64, Division)> {
        Some(self.best_cut(Some(first), self.node_search.least, best_so_far)?.with_missing(None))
    }

    /// The best cut above `best_so_far`, the lowest in a tie. The rows of `first` stay in the first branch.
    #[inline(never)]
    fn best_cut(&self, first: Option<&Cells<C>>, least: Size, best_so_far: f64) -> Option<Cut> {
        let (criterion, tolerance) = (self.criterion, self.node_search.tolerance);
        let mut first = first.map_or_else(|| criterion.scratch(), |cells| Scratch::<C>::from_slice(cells));
        if let Scan::Simd(form) = self.node_search.strategy.scan(self) {
            return self.simd_scan(form, &mut first, least, best_so_far);
        }
        let total = criterion.size(self.scored);
        let mut sweep = criterion.sweep(&mut first, self.scored);
        let (mut best, mut best_so_far) = (None, best_so_far);
        sweep.set_best_so_far(best_so_far);
        scalar_scan::for_each_cut(&self.values, sweep, |sweep, neighbours| {
            let Some(weights) = admitted(sweep.first_size(), total, least) else { return };
            let decrease = sweep.decrease();
            if decrease > best_so_far
                && let Some(sides) = self.sides(sweep, weights)
            {
                best = Some(Cut { decrease, neighbours, sides });
                best_so_far = decrease + tolerance;
                sweep.set_best_so_far(best_so_far);
            }
        });
        best
    }

    /// `None` if the branches' predictions break the feature's monotonic constraint.
    #[inline(always)]
    fn sides(&self, sweep: &impl Sweep<C>, weights: [f64; 2]) -> Option<Sides> {
        if self.direction == 0 {
            return Some(Sides { weights, middle: None });
        }
        let [first, second] = sweep.predictions()?;
        let (low, high) = if self.direction > 0 { (first, second) } else { (second, first) };
        let [least, most] = self.node_search.context.constraints.bounds();
        let tie = TIE_TOLERANCE * self.node_search.deviation + 2.0 * f64::EPSILON * low.abs();
        (low <= high + tie && low >= least - tie && high <= most + tie)
            .then_some(Sides { weights, middle: Some(low.midpoint(high)) })
    }

    /// The one cut whose first branch has the statistic `first`, if it is admissible.
    pub(super) fn single_cut(
        &self,
        mut first: Cells<C>,
        at: CutAt,
        missing_branch: Option<u32>,
    ) -> Option<(f64, Division)> {
        let weights =
            admitted(self.criterion.size(&first), self.criterion.size(self.scored), self.node_search.least)?;
        let mut sweep = self.criterion.sweep(&mut first, self.scored);
        let sides = match at {
            // Missing values are unordered, so a monotonic constraint does not apply.
            CutAt::End => Sides { weights, middle: None },
            CutAt::Between(..) | CutAt::Forced(_) => self.sides(&sweep, weights)?,
        };
        Some((sweep.decrease(), Division::Cut { at, missing_branch, sides }))
    }

    /// Tries missing values in each branch, then alone. Ties go to the lowest cut, then to missing values in
    /// the second branch, and last to missing values alone.
    fn best_with_missing(&self, missing: &Cells<C>, best_so_far: f64) -> Option<(f64, Division)> {
        let (least, tolerance) = (self.node_search.least, self.node_search.tolerance);
        let second = self.best_cut(None, least, best_so_far);
        let first = self.best_cut(
            Some(missing),
            least,
            second.map_or(best_so_far, |cut| best_so_far.max(cut.decrease - tolerance)),
        );
        let wins = |cut: &Cut| {
            second.is_none_or(|second| {
                cut.decrease > second.decrease + tolerance || cut.neighbours < second.neighbours
            })
        };
        let best = first.filter(wins).map(|cut| cut.with_missing(Some(0)));
        let best = best.or(second.map(|cut| cut.with_missing(Some(1))));
        let best_so_far = best.as_ref().map_or(best_so_far, |(decrease, _)| decrease + tolerance);
        self.known_from_missing(missing).filter(|(decrease, _)| *decrease > best_so_far).or(best)
    }

    pub(super) fn known_from_missing(&self, missing: &[CellOf<C>]) -> Option<(f64, Division)> {
        self.single_cut(difference::<C>(self.scored, missing), CutAt::End, Some(1))
    }

    /// C4.5 raises the minimum branch weight in a large node, and subtracts log2 of the number of cuts.
    fn best_for_c45(&self) -> Option<(f64, Division)> {
        let (splitter, tolerance) = (self.node_search.splitter, self.node_search.tolerance);
        let criterion = self.criterion;
        let row = splitter.weight_of_count(1.0) * criterion.scales().weight;
        let total = criterion.size(self.scored);
        let wanted = 0.1 * total.weight as f64 / splitter.n_classes as f64;
        let mut least = self.node_search.least;
        if wanted > least.weight as f64 + 2.0 * COUNT_TOLERANCE * row {
            least.weight = at_least(wanted.min(25.0 * row) - COUNT_TOLERANCE * row);
        }
        let mut cut = self.best_cut(None, least, tolerance)?;

        let (mut first, mut n_cuts) = (criterion.zero(), 0u32);
        let mut sweep = criterion.sweep(&mut first, self.scored);
        sweep.set_best_so_far(f64::NEG_INFINITY);
        scalar_scan::for_each_cut(&self.values, sweep, |sweep, _| {
            n_cuts += u32::from(admitted(sweep.first_size(), total, least).is_some());
        });
        cut.decrease -= f64::from(n_cuts).log2() * row;
        (cut.decrease > tolerance).then(|| cut.with_missing(None))
    }
}
