//! Choosing a stage of the pruning path by cross-validation: one tree a fold, scored at every alpha at once.

use std::ops::Range;

use super::cost_complexity::Path;
use super::{Metric, loss};
use crate::error::{Result, require};
use crate::grow::Training;
use crate::model::rule::Route;
use crate::model::tree::Tree;
use crate::util::numeric::{Sum, TIE_TOLERANCE};
use crate::util::parallel::Workers;

/// Row numbers.
pub struct Fold<'a> {
    pub train: &'a [u32],
    pub test: &'a [u32],
}

/// For each stage of the path, the mean held-out loss and its standard error, in the kept unit.
pub struct Scores {
    pub errors: Vec<f64>,
    pub standard_errors: Vec<f64>,
}

impl Scores {
    /// The smallest tree with the least error, or within one standard error of that.
    pub fn choose(&self, uses_1se_rule: bool) -> usize {
        let last_within =
            |limit: f64| self.errors.iter().rposition(|&error| error <= limit * (1.0 + TIE_TOLERANCE));
        let best = last_within(self.errors.iter().copied().fold(f64::INFINITY, f64::min)).unwrap_or(0);
        match uses_1se_rule {
            true => last_within(self.errors[best] + self.standard_errors[best]).unwrap_or(best),
            false => best,
        }
    }
}

/// The sums that give each stage's mean loss and its standard error.
struct Tally {
    /// Sums of weight × loss, weight² × loss and (weight × loss)², as differences between consecutive stages.
    changes: Vec<[Sum; 3]>,
    /// The last two sums divide each loss by this, to avoid overflow.
    unit: f64,
    weight: Sum,
    squared_weight: Sum,
}

/// Scores each stage of `path`, which belongs to the tree that `training` grows on all its rows.
pub fn cross_validate(
    training: &Training,
    path: &Path,
    folds: &[Fold],
    metric: Metric,
    workers: &Workers,
) -> Result<Scores> {
    let mut ids = folds.iter().flat_map(|fold| fold.train.iter().chain(fold.test));
    require(ids.all(|&id| (id as usize) < training.data.n_rows), "cv gave a row number that X lacks.")?;
    let unit = path.stages.last().map(|root| root.impurity).filter(|&impurity| impurity > 0.0).unwrap_or(1.0);
    let tallies = workers.map(folds, |fold| {
        let (tree, forced) =
            training.grow_fold(training.targets.present(fold.train.iter().copied()), workers)?;
        let mut tally = Tally {
            changes: vec![Default::default(); path.stages.len() + 1],
            unit,
            weight: Sum::default(),
            squared_weight: Sum::default(),
        };
        let (leaf_from, n_stages) = (leaf_from(&tree, &forced, path), path.stages.len() as u32);
        tally.score(&Pruned { training, metric, tree: &tree, leaf_from, n_stages }, fold.test, workers)?;
        Ok(tally)
    })?;
    let weight = Sum::of(tallies.iter().map(|tally| tally.weight.total()));
    let squared_weight = Sum::of(tallies.iter().map(|tally| tally.squared_weight.total()));
    require(weight > 0.0, "cv held out no row that has any weight.")?;

    let mut scores = Scores { errors: Vec::new(), standard_errors: Vec::new() };
    let mut running = [Sum::default(); 3];
    for stage in 0..path.stages.len() {
        for tally in &tallies {
            running.iter_mut().zip(tally.changes[stage]).for_each(|(sum, change)| sum.merge(change));
        }
        let [losses, products, squares] = running.map(|sum| sum.total().max(0.0));
        let (mean, centre) = (losses / weight, losses / weight / unit);
        // The sum of weight² × (loss - mean)².
        let deviations = squares - centre * (2.0 * products - centre * squared_weight);
        scores.errors.push(mean);
        scores.standard_errors.push(deviations.max(0.0).sqrt() / weight * unit);
    }
    Ok(scores)
}

/// For each node of a fold's tree, the first stage of the full tree's `path` at which it is a leaf.
fn leaf_from(tree: &Tree, forced: &[usize], path: &Path) -> Vec<u32> {
    let own = Path::new(tree, forced);
    let mut first_stages = vec![0];
    for (pair, stage) in path.stages.windows(2).zip(0..).skip(1) {
        let alpha = pair[0].alpha.sqrt() * pair[1].alpha.sqrt();
        let reached = own.stages[first_stages.len()..].iter().take_while(|it| it.is_reached_by(alpha));
        first_stages.extend(reached.map(|_| stage));
    }
    first_stages.resize(own.stages.len(), path.stages.len() as u32 - 1);
    // For the forced splits.
    first_stages.push(path.stages.len() as u32);
    own.leaf_from.iter().map(|&stage| first_stages[stage as usize]).collect()
}

/// A fold's tree, with the first stage at which each node is a leaf.
struct Pruned<'a> {
    training: &'a Training<'a>,
    tree: &'a Tree,
    leaf_from: Vec<u32>,
    n_stages: u32,
    metric: Metric<'a>,
}

impl Pruned<'_> {
    fn loss(&self, id: u32, values: &[f64]) -> (f64, f64) {
        let targets = self.training.targets;
        (targets.weight(id), loss(targets, self.metric, id, values, targets.task.target_width()))
    }
}

impl Tally {
    /// `losses` has the weight and the loss of each row.
    #[inline]
    fn add(&mut self, stages: Range<u32>, losses: impl Iterator<Item = (f64, f64)>) {
        let mut sums = [Sum::default(); 3];
        for (weight, loss) in losses {
            sums[0].add(weight * loss);
            let scaled = weight * (loss / self.unit);
            sums[1].add(weight * scaled);
            sums[2].add(scaled * scaled);
        }
        for (stage, sign) in [(stages.start, 1.0), (stages.end, -1.0)] {
            let changes = self.changes[stage as usize].iter_mut();
            changes.zip(sums).for_each(|(change, sum)| change.add(sign * sum.total()));
        }
    }

    fn score(&mut self, pruned: &Pruned, test: &[u32], workers: &Workers) -> Result<()> {
        let (Training { data, targets, .. }, tree) = (*pruned.training, pruned.tree);
        let (ids, mut whole) = (targets.present(test.iter().copied()).ids, Vec::new());
        let spreads = tree.spreads_rows();
        for id in ids {
            workers.check()?;
            self.weight.add(targets.weight(id));
            self.squared_weight.add(targets.weight(id).powi(2));
            match spreads && tree.descend(0, data.row(id)).is_err() {
                true => self.score_spread(pruned, id),
                false => whole.push((0, id)),
            }
        }
        self.score_whole(pruned, &mut whole, workers)
    }

    /// Partitions `rows` down the tree together, so no node is read twice. Each is `(scratch branch, id)`.
    fn score_whole(&mut self, pruned: &Pruned, rows: &mut [(u32, u32)], workers: &Workers) -> Result<()> {
        let Pruned { training, tree, leaf_from, n_stages, .. } = pruned;
        // `until` is the stage at which the node's parent becomes a leaf, and the node disappears.
        let mut waiting = vec![(0, rows, *n_stages)];
        while let Some((node, rows, until)) = waiting.pop() {
            workers.check()?;
            for (branch, id) in rows.iter_mut() {
                let route = tree.split(node).map(|split| split.route(training.data.row(*id)));
                *branch = if let Some(Route::Branch(branch)) = route { branch } else { u32::MAX };
            }
            rows.sort_unstable_by_key(|&(branch, _)| branch);
            for rows in rows.chunk_by_mut(|a, b| a.0 == b.0).rev() {
                let child = tree.children(node).get(rows[0].0 as usize);
                let stages = child.map_or(0, |_| leaf_from[node])..until;
                if !stages.is_empty() {
                    self.add(stages, rows.iter().map(|&(_, id)| pruned.loss(id, tree.values(node))));
                }
                waiting.extend(child.map(|&child| (child as usize, rows, leaf_from[node])));
            }
        }
        Ok(())
    }

    fn score_spread(&mut self, pruned: &Pruned, id: u32) {
        let Pruned { training, tree, leaf_from, n_stages, .. } = pruned;
        // `above` holds the ancestors of the node being visited.
        let (mut endings, mut above) = (Vec::new(), Vec::<usize>::new());
        tree.walk(0, training.data.row(id), |(node, share), ends| {
            while above.pop_if(|it| tree.children(*it).binary_search(&(node as u32)).is_err()).is_some() {}
            let until = above.last().map_or(*n_stages, |&parent| leaf_from[parent]);
            let stages = if ends { 0 } else { leaf_from[node] }..until;
            endings.extend((!stages.is_empty()).then_some((stages, node, share)));
            above.push(node);
        });
        for_each_mixture(tree, &endings, |stages, values| {
            self.add(stages, [pruned.loss(id, values)].into_iter())
        });
    }
}

/// For a spread row, calls `visit` with each range of stages and the row's weighted prediction in it.
fn for_each_mixture(
    tree: &Tree,
    endings: &[(Range<u32>, usize, f64)],
    mut visit: impl FnMut(Range<u32>, &[f64]),
) {
    let changes = endings
        .iter()
        .flat_map(|(stages, node, share)| [(stages.start, *node, *share), (stages.end, *node, -share)]);
    let mut changes = Vec::from_iter(changes);
    changes.sort_by_key(|&(stage, ..)| stage);
    let mut sums = vec![Sum::default(); tree.header().task.width()];
    let mut values = Vec::new();
    for pair in changes.windows(2) {
        let (stage, node, share) = pair[0];
        sums.iter_mut().zip(tree.prediction(node)).for_each(|(sum, value)| sum.add(share * value));
        if stage < pair[1].0 {
            values.clear();
            values.extend(sums.iter().map(|sum| sum.total()));
            visit(stage..pair[1].0, &values);
        }
    }
}
