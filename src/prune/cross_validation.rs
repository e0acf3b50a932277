//! Choosing a stage of the pruning path by cross-validation: one tree a fold, scored at every alpha at once.

use std::ops::Range;

use super::cost_complexity::Path;
use super::loss;
use crate::error::{Result, require};
use crate::grow::Training;
use crate::numeric::{NOISE, Sum};
use crate::parallel::Workers;
use crate::tree::Tree;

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
    pub fn choose(&self, allows_one_error: bool) -> usize {
        let last_within = |limit: f64| self.errors.iter().rposition(|&error| error <= limit * (1.0 + NOISE));
        let best = last_within(self.errors.iter().copied().fold(f64::INFINITY, f64::min)).unwrap_or(0);
        match allows_one_error {
            true => last_within(self.errors[best] + self.standard_errors[best]).unwrap_or(best),
            false => best,
        }
    }
}

/// Weighted losses and their squares, as changes from each stage to the next.
struct Tally {
    changes: Vec<[Sum; 2]>,
    /// Losses are squared in this unit, lest they overflow.
    unit: f64,
    weight: Sum,
    n_rows: usize,
}

/// Scores each stage of `path`, which belongs to the tree that `training` grows on all its rows.
pub fn cross_validate(training: &Training, path: &Path, folds: &[Fold], workers: &Workers) -> Result<Scores> {
    let mut ids = folds.iter().flat_map(|fold| fold.train.iter().chain(fold.test));
    require(ids.all(|&id| (id as usize) < training.data.n_rows), "cv gave a row number that X lacks.")?;
    let unit = path.stages.last().map(|root| root.impurity).filter(|&impurity| impurity > 0.0).unwrap_or(1.0);
    let tallies = workers.map(folds, |fold| {
        let tree = training.grow(training.targets.present(fold.train.iter().copied()), workers)?;
        let mut tally = Tally {
            changes: vec![Default::default(); path.stages.len() + 1],
            unit,
            weight: Sum::default(),
            n_rows: 0,
        };
        tally.score(training, &tree, &leaf_from(&tree, path), fold.test, workers)?;
        Ok(tally)
    })?;
    let weight = Sum::of(tallies.iter().map(|tally| tally.weight.total()));
    let n_rows = tallies.iter().map(|tally| tally.n_rows).sum::<usize>() as f64;
    require(weight > 0.0, "cv held out no row that has any weight.")?;

    let mut scores = Scores { errors: Vec::new(), standard_errors: Vec::new() };
    let mut running = [Sum::default(); 2];
    for stage in 0..path.stages.len() {
        for tally in &tallies {
            running.iter_mut().zip(tally.changes[stage]).for_each(|(sum, change)| sum.merge(change));
        }
        let [mean, mean_square] = running.map(|sum| (sum.total() / weight).max(0.0));
        scores.errors.push(mean);
        scores.standard_errors.push(((mean_square - (mean / unit).powi(2)).max(0.0) / n_rows).sqrt() * unit);
    }
    Ok(scores)
}

/// For each node of a fold's tree, the first stage of the full tree's `path` at which it is a leaf.
fn leaf_from(tree: &Tree, path: &Path) -> Vec<u32> {
    let own = Path::new(tree);
    let mut first_stages = vec![0];
    for (pair, stage) in path.stages.windows(2).zip(0..).skip(1) {
        first_stages.resize(own.stage_at(pair[0].alpha.sqrt() * pair[1].alpha.sqrt()) + 1, stage);
    }
    first_stages.resize(own.stages.len(), path.stages.len() as u32 - 1);
    own.leaf_from.iter().map(|&stage| first_stages[stage as usize]).collect()
}

impl Tally {
    fn add(&mut self, stages: Range<u32>, weight: f64, loss: f64) {
        if loss > 0.0 {
            let terms = [weight * loss, weight * (loss / self.unit).powi(2)];
            for (stage, sign) in [(stages.start, 1.0), (stages.end, -1.0)] {
                self.changes[stage as usize]
                    .iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| sum.add(sign * term));
            }
        }
    }

    fn score(
        &mut self,
        training: &Training,
        tree: &Tree,
        leaf_from: &[u32],
        test: &[u32],
        workers: &Workers,
    ) -> Result<()> {
        let Training { data, targets, .. } = *training;
        let (n_stages, width) = (self.changes.len() as u32 - 1, targets.task.target_width());
        // A node serves as a leaf until its parent becomes one.
        let mut leaf_until = vec![n_stages; leaf_from.len()];
        for (id, &stage) in leaf_from.iter().enumerate() {
            tree.children(id).iter().for_each(|&child| leaf_until[child as usize] = stage);
        }
        let mut endings = Vec::new();
        for id in targets.present(test.iter().copied()).ids {
            workers.check()?;
            let weight = targets.weight(id);
            self.weight.add(weight);
            self.n_rows += 1;
            endings.clear();
            tree.walk(0, data.row(id), |(node, share), ends| {
                let stages = if ends { 0 } else { leaf_from[node] }..leaf_until[node];
                endings.extend((!stages.is_empty()).then_some((stages, node, share)));
            });
            if endings.iter().all(|&(_, _, share)| share == 1.0) {
                for (stages, node, _) in endings.drain(..) {
                    self.add(stages, weight, loss(targets, id, tree.values(node), width));
                }
            } else {
                for_each_mixture(tree, &endings, |stages, values| {
                    self.add(stages, weight, loss(targets, id, values, width))
                });
            }
        }
        Ok(())
    }
}

/// For a row that ends in several nodes at once: its prediction over each run of stages.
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
