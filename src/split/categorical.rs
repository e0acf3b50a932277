//! The best split of a categorical feature: a branch for each level, or a subset against the rest.

mod orderings;

use super::{Division, FeatureSearch, admitted};
use crate::data::Feature;
use crate::impurity::{Criterion, Sweep, add, subtract};
use crate::split::values::Level;
use crate::util::numeric::{Random, Sum};
use orderings::{LevelPredictions, stable_order};

/// Up to this many levels every subset can be tried: 2,047 of them.
const MAX_EXHAUSTIVE: usize = 12;
/// In boosting, a level is rare if it has less hessian than this many of the node's average rows.
const MIN_TRUSTED_ROWS: f64 = 10.0;
/// A level of this many rows is never rare, even if light weights or a low mean give it little hessian.
const ALWAYS_TRUSTED_ROWS: i64 = 50;
/// Boosting does not penalize a choice among this many subsets, about as many as a numeric feature has cuts.
const FREE_SUBSETS: f64 = 256.0;
/// The penalty is this × dispersion × ln(subsets / `FREE_SUBSETS`). Pure noise gains about 0.92 here.
const PENALTY: f64 = 1.1;

/// A set of levels, as positions in the node's list of levels, and the weight inside and outside it.
struct Subset {
    decrease: f64,
    members: Vec<usize>,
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
        let missing = self.values.missing.as_ref().map(|missing| (feature.missing_rank, Level::Bin(missing)));
        let (ranks, levels): (Vec<_>, Vec<_>) = self.values.levels().into_iter().chain(missing).unzip();
        if levels.len() < 2 {
            return None;
        }
        if self.node_search.splitter.params.is_multiway {
            let (decrease, weights) = self.multiway(&levels)?;
            return (decrease > best_so_far).then_some((decrease, Division::Multiway { ranks, weights }));
        }
        let Subset { decrease, members, mut weights } = match random {
            Some(random) => self.random_subset(&levels, best_so_far, random),
            None if self.node_search.splitter.params.regularizes_levels => {
                self.best_regularized(&levels, best_so_far)
            }
            None => self.best_subset(&levels, best_so_far),
        }?;
        // The first branch is the side that holds the first level.
        let members_are_second = !members.contains(&0);
        let mut sides = Vec::from_iter(ranks.into_iter().map(|rank| (rank, !members_are_second)));
        members.into_iter().for_each(|member| sides[member].1 = members_are_second);
        if members_are_second {
            weights.reverse();
        }
        Some((decrease, Division::Subset { sides, weights }))
    }

    /// Checked only for wide statistics, where each level takes long.
    #[inline]
    fn is_cancelled(&self) -> bool {
        !C::IS_NARROW && self.node_search.splitter.workers.is_cancelled()
    }

    fn multiway(&self, levels: &[Level<C>]) -> Option<(f64, Vec<f64>)> {
        let (mut scores, mut weights, mut n_large) = (Sum::default(), Vec::new(), 0);
        for cells in levels.iter().map(Level::cells) {
            if self.is_cancelled() {
                return None;
            }
            let size = self.criterion.size(&cells);
            scores.add(self.criterion.score(&cells));
            weights.push(size.weight as f64);
            n_large += usize::from(size.covers(self.node_search.least));
        }
        (n_large >= 2).then(|| (scores.total() - self.criterion.score(self.scored), weights))
    }

    fn best_subset(&self, levels: &[Level<C>], best_so_far: f64) -> Option<Subset> {
        let is_few = levels.len() <= MAX_EXHAUSTIVE;
        let task = self.node_search.splitter.task;
        let has_one_order = task.n_targets == 1 && task.n_classes <= 2;
        if is_few && !has_one_order {
            return self.best_of_all(levels, best_so_far);
        }
        let workers = self.node_search.splitter.workers;
        let predictions = LevelPredictions::new(self.criterion, levels, self.node_search.deviation, workers)?;
        if has_one_order {
            // With one mean per level, the best subset is a prefix of the levels sorted by mean.
            let (best, forbidden) = self.best_prefix(levels, &predictions.order_by(0), |_| 0.0, best_so_far);
            let is_held_back = forbidden > self.best_so_far_after(&best, best_so_far);
            return if is_held_back && is_few { self.best_of_all(levels, best_so_far) } else { best };
        }
        let mut whole = Vec::new();
        self.criterion.append_prediction(&self.node_search.node.total, &mut whole);
        let mut leading = Vec::from_iter(0..whole.len());
        if task.has_classes() {
            leading = stable_order(whole.iter().map(|share| -share), 1.0);
            leading.retain(|&class| whole[class] > 0.0);
        }
        self.best_prefix_among(levels, predictions.orderings(&leading, workers), |_| 0.0, best_so_far)
    }

    /// Boosting's search, which resists overfitting. Rare levels stay out of the subset. The others are
    /// sorted, and up to half of them are taken from either end. The best of many subsets gains something by
    /// chance, so its decrease is penalized by the logarithm of their number.
    fn best_regularized(&self, levels: &[Level<C>], best_so_far: f64) -> Option<Subset> {
        let total = self.criterion.size(self.scored);
        let least_weight = MIN_TRUSTED_ROWS * total.weight as f64 / total.rows as f64;
        let mut order =
            LevelPredictions::new(self.criterion, levels, 0.0, self.node_search.splitter.workers)?
                .order_by(0);
        order.retain(|&level| {
            let size = levels[level].size(self.criterion);
            size.weight as f64 >= least_weight || size.rows >= ALWAYS_TRUSTED_ROWS
        });
        let half = order.len().div_ceil(2).min(order.len().saturating_sub(1));
        let log_counts = Vec::from_iter((0..half).scan(-FREE_SUBSETS.ln(), |log_count, len| {
            *log_count += ((order.len() - len) as f64 / (len + 1) as f64).ln();
            Some(*log_count)
        }));
        let node = self.node_search.node;
        let dispersion = || self.criterion.dispersion(&node.total, &node.samples);
        let penalty = |len: usize| match log_counts[len - 1] {
            ..=0.0 => 0.0,
            log_count => PENALTY * log_count * self.node_search.dispersion.get_or_init(dispersion),
        };
        let ends = [order[..half].to_vec(), order.iter().copied().rev().take(half).collect()];
        self.best_prefix_among(levels, ends.into_iter(), penalty, best_so_far)
    }

    fn random_subset(&self, levels: &[Level<C>], best_so_far: f64, mut random: Random) -> Option<Subset> {
        let mut draw = || Vec::from_iter((1..levels.len()).filter(|_| random.below(2) == 1));
        let members = std::iter::repeat_with(&mut draw).find(|members| !members.is_empty())?;
        let mut first = self.criterion.zero();
        let mut sweep = self.criterion.sweep(&mut first, self.scored);
        members.iter().for_each(|&member| levels[member].push_to(&mut sweep));
        let weights = admitted(sweep.first_size(), self.criterion.size(self.scored), self.node_search.least)?;
        Some(Subset { decrease: sweep.decrease(), members, weights })
            .filter(|subset| subset.decrease > best_so_far)
    }

    fn best_so_far_after(&self, best: &Option<Subset>, best_so_far: f64) -> f64 {
        best.as_ref().map_or(best_so_far, |best| best.decrease + self.node_search.tolerance)
    }

    fn best_prefix_among(
        &self,
        levels: &[Level<C>],
        orders: impl Iterator<Item = Vec<usize>>,
        penalty: impl Fn(usize) -> f64,
        best_so_far: f64,
    ) -> Option<Subset> {
        orders.fold(None, |best, order| {
            self.best_prefix(levels, &order, &penalty, self.best_so_far_after(&best, best_so_far)).0.or(best)
        })
    }

    /// The best prefix above `best_so_far`, the shortest in a tie, and the best decrease of any prefix that
    /// leaves a branch too small. `penalty(len)` is subtracted from the decrease of a prefix of that length.
    fn best_prefix(
        &self,
        levels: &[Level<C>],
        order: &[usize],
        penalty: impl Fn(usize) -> f64,
        mut best_so_far: f64,
    ) -> (Option<Subset>, f64) {
        let total = self.criterion.size(self.scored);
        let mut first = self.criterion.zero();
        let mut sweep = self.criterion.sweep(&mut first, self.scored);
        let (mut best, mut forbidden) = (None, f64::NEG_INFINITY);
        for len in 1..=order.len().min(levels.len() - 1) {
            levels[order[len - 1]].push_to(&mut sweep);
            let decrease = sweep.decrease();
            let decrease = if decrease > best_so_far { decrease - penalty(len) } else { decrease };
            match admitted(sweep.first_size(), total, self.node_search.least) {
                Some(weights) if decrease > best_so_far => {
                    (best, best_so_far) =
                        (Some((decrease, len, weights)), decrease + self.node_search.tolerance)
                }
                Some(_) => {}
                None => forbidden = forbidden.max(decrease),
            }
        }
        (
            best.map(|(decrease, len, weights)| Subset { decrease, members: order[..len].to_vec(), weights }),
            forbidden,
        )
    }

    /// Tries every subset, and gives the best above `best_so_far`. The lowest bit mask wins a tie.
    fn best_of_all(&self, levels: &[Level<C>], mut best_so_far: f64) -> Option<Subset> {
        let (criterion, levels) = (self.criterion, Vec::from_iter(levels.iter().map(Level::cells)));
        let (total, total_score) = (criterion.size(self.scored), criterion.score(self.scored));
        let (mut inside, mut outside) = (criterion.zero().to_vec(), self.scored.to_vec());
        let mut best = None;
        for mask in 1u32..1 << (levels.len() - 1) {
            if mask % 16 == 0 && self.is_cancelled() {
                return None;
            }
            // Counting up sets one bit and clears those below it.
            let set = mask.trailing_zeros() as usize;
            add(&mut inside, &levels[set]);
            subtract(&mut outside, &levels[set]);
            for cleared in &levels[..set] {
                subtract(&mut inside, cleared);
                add(&mut outside, cleared);
            }
            let Some(weights) = admitted(criterion.size(&inside), total, self.node_search.least) else {
                continue;
            };
            let decrease = criterion.score(&inside) + criterion.score(&outside) - total_score;
            if decrease > best_so_far {
                (best, best_so_far) =
                    (Some((decrease, mask, weights)), decrease + self.node_search.tolerance);
            }
        }
        let members = |mask: u32| (0..levels.len()).filter(|level| mask >> level & 1 == 1).collect();
        best.map(|(decrease, mask, weights)| Subset { decrease, members: members(mask), weights })
    }
}
