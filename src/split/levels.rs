//! The best split of a categorical feature: a branch for each level, or a subset against the rest.

use super::orderings::{by_mean, orderings};
use super::{Division, Scope, admitted};
use crate::data::Feature;
use crate::impurity::{CellOf, Criterion, Sweep, add, subtract};
use crate::numeric::Sum;
use crate::view::Levels;

/// Up to this many levels every subset can be tried: 2,047 of them.
const MAX_EXHAUSTIVE: usize = 12;

/// A set of levels, as positions among the node's, and the weight in it and out of it.
struct Subset {
    fall: f64,
    members: Vec<usize>,
    weights: [f64; 2],
}

impl<C: Criterion> Scope<'_, C> {
    pub(super) fn best_of_levels(&self, feature: &Feature, bar: f64) -> Option<(f64, Division)> {
        let splitter = self.search.splitter;
        let Levels { mut ranks, mut cells } = self.scan.levels();
        if let Some(missing) = &self.scan.missing {
            ranks.push(feature.missing_rank);
            cells.extend_from_slice(missing);
        }
        let levels = Vec::from_iter(cells.chunks_exact(splitter.criterion.width()));
        if levels.len() < 2 {
            return None;
        }
        if splitter.params.is_multiway {
            let (fall, weights) = self.multiway(&levels)?;
            return (fall > bar).then_some((fall, Division::Multiway { ranks, weights }));
        }
        let Subset { fall, members, mut weights } = self.best_subset(&levels, bar)?;
        // The first branch is the side that holds the first level.
        let members_are_second = !members.contains(&0);
        let mut sides = Vec::from_iter(ranks.into_iter().map(|rank| (rank, !members_are_second)));
        members.into_iter().for_each(|member| sides[member].1 = members_are_second);
        if members_are_second {
            weights.reverse();
        }
        Some((fall, Division::Subset { sides, weights }))
    }

    fn multiway(&self, levels: &[&[CellOf<C>]]) -> Option<(f64, Vec<f64>)> {
        let criterion = self.search.splitter.criterion;
        let sizes = levels.iter().map(|level| criterion.size(level));
        sizes.clone().filter(|size| size.covers(self.search.least)).nth(1)?;
        let scores = levels.iter().map(|level| criterion.score(level));
        let fall = Sum::of(scores) - criterion.score(self.scored);
        Some((fall, sizes.map(|size| size.weight as f64).collect()))
    }

    fn best_subset(&self, levels: &[&[CellOf<C>]], bar: f64) -> Option<Subset> {
        let (criterion, noise) = (self.search.splitter.criterion, self.search.noise);
        let is_few = levels.len() <= MAX_EXHAUSTIVE;
        if criterion.target_cells(self.scored).len() == 1 {
            // With one mean a level, no subset beats the best prefix in the order of the means.
            let deviation = (self.search.cost / criterion.size(&self.search.node.total).weight as f64).sqrt();
            let (best, forbidden) = self.best_prefix(levels, &by_mean(criterion, levels, 0, deviation), bar);
            let is_held_back = forbidden > best.as_ref().map_or(bar, |best| best.fall + noise);
            return if is_held_back && is_few { self.best_of_all(levels, bar) } else { best };
        }
        if is_few {
            return self.best_of_all(levels, bar);
        }
        orderings(criterion, levels, &self.search.node.total).fold(None, |best: Option<Subset>, order| {
            self.best_prefix(levels, &order, best.as_ref().map_or(bar, |best| best.fall + noise)).0.or(best)
        })
    }

    /// The shortest of the best prefixes above `bar`, and the best fall among those that are too small.
    fn best_prefix(&self, levels: &[&[CellOf<C>]], order: &[usize], mut bar: f64) -> (Option<Subset>, f64) {
        let criterion = self.search.splitter.criterion;
        let total = criterion.size(self.scored);
        let mut first = criterion.zero();
        let mut sweep = criterion.sweep(&mut first, self.scored);
        let (mut best, mut forbidden) = (None, f64::NEG_INFINITY);
        for len in 1..order.len() {
            sweep.push_bin(levels[order[len - 1]]);
            let fall = sweep.fall();
            match admitted(sweep.first_size(), total, self.search.least) {
                Some(weights) if fall > bar => {
                    (best, bar) = (Some((fall, len, weights)), fall + self.search.noise)
                }
                Some(_) => {}
                None => forbidden = forbidden.max(fall),
            }
        }
        (best.map(|(fall, len, weights)| Subset { fall, members: order[..len].to_vec(), weights }), forbidden)
    }

    /// The best subset above `bar` that has the lowest bit mask.
    fn best_of_all(&self, levels: &[&[CellOf<C>]], mut bar: f64) -> Option<Subset> {
        let criterion = self.search.splitter.criterion;
        let (total, total_score) = (criterion.size(self.scored), criterion.score(self.scored));
        let (mut inside, mut outside) = (criterion.zero(), self.scored.to_vec());
        let mut best = None;
        for mask in 1u32..1 << (levels.len() - 1) {
            // Counting up sets one bit and clears those below it.
            let set = mask.trailing_zeros() as usize;
            add(&mut inside, levels[set]);
            subtract(&mut outside, levels[set]);
            for cleared in &levels[..set] {
                subtract(&mut inside, cleared);
                add(&mut outside, cleared);
            }
            let Some(weights) = admitted(criterion.size(&inside), total, self.search.least) else { continue };
            let fall = criterion.score(&inside) + criterion.score(&outside) - total_score;
            if fall > bar {
                (best, bar) = (Some((fall, mask, weights)), fall + self.search.noise);
            }
        }
        let members = |mask: u32| (0..levels.len()).filter(|level| mask >> level & 1 == 1).collect();
        best.map(|(fall, mask, weights)| Subset { fall, members: members(mask), weights })
    }
}
