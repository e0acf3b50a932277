//! The best split of a categorical feature: a branch for each level, or a subset against the rest.

mod exhaustive;
mod orderings;

use std::cell::LazyCell;

use smallvec::{SmallVec, smallvec};

use super::{Division, FeatureSearch, admitted};
use crate::data::Feature;
use crate::impurity::{CellOf, Criterion, Predictions, Sweep};
use crate::split::values::{Known, Level};
use crate::util::numeric::{Random, Sum};
use exhaustive::MAX_EXHAUSTIVE;
use orderings::{LevelPredictions, Order, stable_order};

/// In boosting, a level is rare if it has less hessian than this many of the node's average rows.
const MIN_TRUSTED_ROWS: f64 = 10.0;
/// A level of this many rows is never rare, even if light weights or a low mean give it little hessian.
const ALWAYS_TRUSTED_ROWS: i64 = 50;
/// Boosting does not penalize a choice among this many subsets, about as many as a numeric feature has cuts.
const FREE_SUBSETS: f64 = 256.0;
/// The penalty is this × dispersion × ln(subsets / `FREE_SUBSETS`). Pure noise gains about 0.92 here.
const PENALTY: f64 = 1.1;
/// A bound on a score is raised by this fraction, which is far more than rounding can take off it.
const BOUND_MARGIN: f64 = 1e-9;

/// An item for each level of a node. Up to 64 stay on the stack, so that a search seldom allocates.
type PerLevel<T> = SmallVec<[T; 64]>;

/// Whether each of the node's levels is in a subset, and the weight inside and outside it.
struct Subset {
    decrease: f64,
    is_member: PerLevel<bool>,
    weights: [f64; 2],
}

impl<C: Criterion> FeatureSearch<'_, C> {
    /// With `random`, the subset is drawn at random rather than searched for.
    pub(super) fn best_of_levels(
        &self,
        feature: &Feature,
        best_so_far: f64,
        random: Option<Random>,
    ) -> Option<(f64, Division)> {
        if self.most_decrease() <= best_so_far {
            return None;
        }
        let (mut ranks, mut levels) = (PerLevel::new(), PerLevel::new());
        let mut push = |rank, level| {
            ranks.push(rank);
            levels.push(level);
        };
        self.values.for_each_level(&mut push);
        self.values.missing.iter().for_each(|missing| push(feature.missing_rank, Level::Bin(missing)));
        let (levels, params) = (levels.as_slice(), self.node_search.splitter.params);
        if levels.len() < 2 {
            return None;
        }
        if params.is_multiway {
            let (decrease, weights) = self.multiway(levels)?;
            let division = || Division::Multiway { ranks: ranks.to_vec(), weights };
            return (decrease > best_so_far).then(|| (decrease, division()));
        }
        let Subset { decrease, is_member, weights } = match random {
            Some(random) => self.random_subset(levels, best_so_far, random),
            None if params.regularizes_levels => self.best_regularized(levels, best_so_far),
            None => self.best_subset(levels, best_so_far),
        }?;
        Some((decrease, Division::subset(ranks.iter().copied().zip(is_member), weights)))
    }

    /// An upper bound on the decrease of any split: that of a branch for each level. It is infinite unless a
    /// histogram and a quadratic score make it quick.
    #[inline]
    fn most_decrease(&self) -> f64 {
        let criterion = self.criterion;
        let (Some(form), Known::Histogram(bins)) = (criterion.quadratic(), &self.values.known) else {
            return f64::INFINITY;
        };
        let score = |bin: &[CellOf<C>]| {
            let squares: f64 = bin[..form.n_sums()].iter().map(|&sum| (sum.into() as f64).powi(2)).sum();
            squares / criterion.size(bin).weight.max(1) as f64
        };
        let known: f64 = bins.chunks_exact(criterion.width()).map(score).sum();
        let scores = known + self.values.missing.as_deref().map_or(0.0, score);
        scores * form.factor() * (1.0 + BOUND_MARGIN) - criterion.score(self.scored)
    }

    /// Checked only for wide statistics, where each level takes long.
    #[inline]
    fn is_cancelled(&self) -> bool {
        !C::IS_NARROW && self.node_search.splitter.workers.is_cancelled()
    }

    fn multiway(&self, levels: &[Level<C>]) -> Option<(f64, Vec<f64>)> {
        let (mut scores, mut weights, mut n_large) = (Sum::default(), Vec::new(), 0);
        let mut scratch = self.criterion.scratch();
        for level in levels {
            if self.is_cancelled() {
                return None;
            }
            let cells = level.cells(&mut scratch);
            let size = self.criterion.size(cells);
            scores.add(self.criterion.score(cells));
            weights.push(size.weight as f64);
            n_large += usize::from(size.covers(self.node_search.least));
        }
        (n_large >= 2).then(|| (scores.total() - self.criterion.score(self.scored), weights))
    }

    fn best_subset(&self, levels: &[Level<C>], best_so_far: f64) -> Option<Subset> {
        let is_few = levels.len() <= MAX_EXHAUSTIVE;
        let task = self.node_search.splitter.task;
        if is_few && !task.predicts_one_number() {
            return self.best_of_all(levels, best_so_far);
        }
        let (workers, mut predictions) = (self.node_search.splitter.workers, LevelPredictions::default());
        predictions.fill(self.criterion, levels, self.node_search.deviation, workers)?;
        if task.predicts_one_number() {
            // With one mean per level, the best subset is a prefix of the levels sorted by mean.
            let (best, forbidden) = self.best_prefix(levels, &predictions.order_by(0), |_| 0.0, best_so_far);
            let is_held_back = forbidden > self.best_so_far_after(&best, best_so_far);
            return if is_held_back && is_few { self.best_of_all(levels, best_so_far) } else { best };
        }
        let mut whole = Predictions::new();
        self.criterion.append_prediction(&self.node_search.node.total, &mut whole);
        let mut leading = Order::from_iter(0..whole.len() as u32);
        if task.has_classes() {
            leading = stable_order(whole.iter().map(|share| -share), 1.0);
            leading.retain(|class| whole[*class as usize] > 0.0);
        }
        self.best_prefix_among(levels, predictions.orderings(&leading, workers), |_| 0.0, best_so_far)
    }

    /// Boosting's search, which resists overfitting. Rare levels stay out of the subset. The others are
    /// sorted, and up to half of them are taken from either end. The best of many subsets gains something by
    /// chance, so its decrease is penalized by the logarithm of their number.
    fn best_regularized(&self, levels: &[Level<C>], best_so_far: f64) -> Option<Subset> {
        let total = self.criterion.size(self.scored);
        let least_weight = MIN_TRUSTED_ROWS * total.weight as f64 / total.rows as f64;
        let mut predictions = LevelPredictions::default();
        predictions.fill(self.criterion, levels, 0.0, self.node_search.splitter.workers)?;
        let mut order = predictions.order_by(0);
        order.retain(|level| {
            let size = levels[*level as usize].size(self.criterion);
            size.weight as f64 >= least_weight || size.rows >= ALWAYS_TRUSTED_ROWS
        });
        let half = order.len().div_ceil(2).min(order.len().saturating_sub(1));
        let log_counts = LazyCell::new(|| {
            PerLevel::from_iter((0..half).scan(-FREE_SUBSETS.ln(), |log_count, len| {
                *log_count += ((order.len() - len) as f64 / (len + 1) as f64).ln();
                Some(*log_count)
            }))
        });
        let dispersion = || self.node_search.node.dispersion();
        let penalty = |len: usize| match log_counts[len - 1] {
            ..=0.0 => 0.0,
            log_count => PENALTY * log_count * self.node_search.dispersion.get_or_init(dispersion),
        };
        let highest = Order::from_iter(order.iter().copied().rev().take(half));
        self.best_prefix_among(levels, [&order[..half], &highest].into_iter(), penalty, best_so_far)
    }

    fn random_subset(&self, levels: &[Level<C>], best_so_far: f64, mut random: Random) -> Option<Subset> {
        let mut draw = || PerLevel::from_iter((0..levels.len()).map(|at| at > 0 && random.below(2) == 1));
        let is_member = std::iter::repeat_with(&mut draw).find(|is_member| is_member.contains(&true))?;
        let mut first = self.criterion.scratch();
        let mut sweep = self.criterion.sweep(&mut first, self.scored);
        levels.iter().zip(&is_member).filter(|it| *it.1).for_each(|(level, _)| level.push_to(&mut sweep));
        let weights = admitted(sweep.first_size(), self.criterion.size(self.scored), self.node_search.least)?;
        Some(Subset { decrease: sweep.decrease(), is_member, weights })
            .filter(|subset| subset.decrease > best_so_far)
    }

    fn best_so_far_after(&self, best: &Option<Subset>, best_so_far: f64) -> f64 {
        best.as_ref().map_or(best_so_far, |best| best.decrease + self.node_search.tolerance)
    }

    fn best_prefix_among(
        &self,
        levels: &[Level<C>],
        orders: impl Iterator<Item: AsRef<[u32]>>,
        penalty: impl Fn(usize) -> f64,
        best_so_far: f64,
    ) -> Option<Subset> {
        orders.fold(None, |best, order| {
            let best_so_far = self.best_so_far_after(&best, best_so_far);
            self.best_prefix(levels, order.as_ref(), &penalty, best_so_far).0.or(best)
        })
    }

    /// The best prefix above `best_so_far`, the shortest in a tie, and the decrease of any better one that
    /// leaves a branch too small. `penalty(len)` is subtracted from the decrease of a prefix of that length.
    fn best_prefix(
        &self,
        levels: &[Level<C>],
        order: &[u32],
        penalty: impl Fn(usize) -> f64,
        mut best_so_far: f64,
    ) -> (Option<Subset>, f64) {
        let total = self.criterion.size(self.scored);
        let mut first = self.criterion.scratch();
        let mut sweep = self.criterion.sweep(&mut first, self.scored);
        sweep.set_best_so_far(best_so_far);
        let (mut best, mut forbidden) = (None, f64::NEG_INFINITY);
        for (&level, len) in order.iter().zip(1..levels.len()) {
            levels[level as usize].push_to(&mut sweep);
            if !sweep.may_pass() {
                continue;
            }
            let decrease = sweep.decrease();
            let decrease = if decrease > best_so_far { decrease - penalty(len) } else { decrease };
            match admitted(sweep.first_size(), total, self.node_search.least) {
                Some(weights) if decrease > best_so_far => {
                    (best, best_so_far) =
                        (Some((decrease, len, weights)), decrease + self.node_search.tolerance);
                    sweep.set_best_so_far(best_so_far);
                }
                Some(_) => {}
                None => forbidden = forbidden.max(decrease),
            }
        }
        let subset = |(decrease, len, weights)| {
            let mut is_member: PerLevel<_> = smallvec![false; levels.len()];
            order.iter().take(len).for_each(|&level| is_member[level as usize] = true);
            Subset { decrease, is_member, weights }
        };
        (best.map(subset), forbidden)
    }
}
