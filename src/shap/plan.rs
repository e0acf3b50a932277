//! A tree restated for the traversal: its splits in preorder, with all that does not depend on the row.

use rustc_hash::FxHashMap;

use super::quadrature::points_for;
use crate::model::ensemble::Model;
use crate::model::rule::{Missing, Route, Rule, Split};
use crate::model::tree::Tree;
use crate::predict::level_index;
use crate::util::lanes::{Lanes, only_if};
use crate::util::numeric::Sum;

/// Routes are floats, so that they share vectors with the rest. A branch is its own number.
pub const SPREAD: f64 = -1.0;
const STOP: f64 = -2.0;
/// The levels that a mask holds. Its last bit is for all others, and for missing values.
const MASKED_LEVELS: usize = 63;

/// A way out of a split.
#[derive(Clone, Copy)]
pub struct Edge {
    pub route: f64,
    /// The share of a spread row that takes it.
    pub spread: f64,
    /// The product of the shares of cover, over this and the earlier edges of the path that test the same column.
    pub cover: f64,
}

pub enum Test {
    Threshold {
        at: f64,
        if_missing: f64,
    },
    /// A bit for each level that takes the second branch.
    Levels(u64),
    /// Its features are positions among the used ones.
    Other(Box<Split>),
}

pub struct Step {
    pub test: Test,
    /// The feature's position among the used ones.
    pub column: u32,
    /// The root's is 1.
    pub depth: u32,
    /// The depth to which the path's last edge on this column led, or 0.
    pub previous: u32,
    /// How many of the plan's `endings` are this split's.
    pub n_endings: u32,
    /// From its parent.
    pub edge: Edge,
}

pub struct Plan {
    pub steps: Vec<Step>,
    /// The edges to leaves, and those of the rows that stop at a split, which have no cover.
    pub endings: Vec<Edge>,
    /// Each ending's `n_outputs` values, less the tree's mean. That changes no Shapley value, and keeps the digits
    /// of values that are far from 0.
    pub values: Vec<f64>,
    pub n_outputs: usize,
    pub depth: usize,
    /// The points of the quadrature, with their weights.
    pub points: Vec<(f64, f64)>,
}

impl Test {
    fn new(split: &Split, column_of: impl Fn(u32) -> u32) -> Self {
        match (&split.rule, &split.missing) {
            (&Rule::Threshold { at, .. }, Missing::Branch(_) | Missing::Spread | Missing::Stop) => {
                Self::Threshold { at, if_missing: as_number(split.route(|_| f64::NAN)) }
            }
            (Rule::Subset(levels), &Missing::Branch(missing @ 0..=1))
                if levels.last().is_none_or(|last| (last.0 as usize) < MASKED_LEVELS) =>
            {
                let apart = levels.iter().filter(|level| u32::from(level.1) != missing);
                Self::Levels(apart.fold(u64::from(missing).wrapping_neg(), |mask, level| mask ^ 1 << level.0))
            }
            _ => Self::Other(Box::new(split.on_features(column_of))),
        }
    }

    /// The route of each row. `own` is the column that the split tests.
    #[inline(always)]
    pub fn route<const ROWS: usize>(&self, own: &[f64; ROWS], columns: &[[f64; ROWS]]) -> Lanes<ROWS> {
        match *self {
            Self::Threshold { at, if_missing } => {
                Lanes::from_fn(|row| only_if(own[row] > at, 1.0) + only_if(own[row].is_nan(), if_missing))
            }
            Self::Levels(mask) => {
                Lanes::from_fn(|row| only_if(mask >> level_index(own[row], MASKED_LEVELS) & 1 == 1, 1.0))
            }
            Self::Other(ref split) => route_each(split, columns),
        }
    }
}

#[inline(never)]
fn route_each<const ROWS: usize>(split: &Split, columns: &[[f64; ROWS]]) -> Lanes<ROWS> {
    Lanes::from_fn(|row| as_number(split.route(|column| columns[column][row])))
}

fn as_number(route: Route) -> f64 {
    match route {
        Route::Branch(branch) => branch.into(),
        Route::Spread => SPREAD,
        Route::Stop => STOP,
    }
}

impl Plan {
    /// For the last `n_outputs` of the tree's predictions, times `scale`. Also gives the means of them all.
    pub fn new(tree: &Tree, model: &Model, used: &[usize], n_outputs: usize, scale: f64) -> (Self, Vec<f64>) {
        let column_of = |feature: u32| used.partition_point(|&other| other < feature as usize) as u32;
        let (width, n_leaves) = (tree.header().task.width(), tree.n_leaves());
        let (mut steps, mut endings) =
            (Vec::with_capacity(tree.nodes().len() - n_leaves), Vec::with_capacity(n_leaves));
        let (mut values, mut means) = (Vec::with_capacity(n_leaves * n_outputs), vec![Sum::default(); width]);
        let mut end_at = |id: usize, reach: f64| {
            means
                .iter_mut()
                .zip(tree.prediction(id))
                .for_each(|(mean, value)| mean.add(reach * (scale * value)));
            values.extend(tree.prediction(id).skip(width - n_outputs).map(|value| scale * value));
        };
        let (mut path, mut waiting) = (Path::default(), Vec::new());
        match tree.split(0) {
            None => end_at(0, 1.0),
            // With each split, its depth and its share of the root's cover.
            Some(_) => waiting.push((0, 1, 1.0, Edge { route: 0.0, spread: 0.0, cover: 1.0 })),
        }
        while let Some((id, depth, reach, edge)) = waiting.pop() {
            let (split, n_before) = (tree.split(id).expect("leaves do not wait"), endings.len());
            let (previous, previous_cover) = path.enter(depth, split.feature, edge.cover);
            let cover_of = |child: usize| model.cover(&tree.nodes()[child].stats);
            let children = tree.children(id);
            let total: f64 = children.iter().map(|&child| cover_of(child as usize)).sum();
            for ((child, spread), branch) in tree.shares(id).rev().zip((0..children.len()).rev()) {
                let part = if total > 0.0 { cover_of(child) / total } else { 1.0 / children.len() as f64 };
                let edge = Edge { route: branch as f64, spread, cover: previous_cover * part };
                if tree.nodes()[child].is_leaf() {
                    endings.push(edge);
                    end_at(child, reach * part);
                } else {
                    waiting.push((child, depth + 1, reach * part, edge));
                }
            }
            if split.may_stop() {
                endings.push(Edge { route: STOP, spread: 0.0, cover: 0.0 });
                end_at(id, 0.0);
            }
            let (test, n_endings) = (Test::new(split, column_of), (endings.len() - n_before) as u32);
            steps.push(Step { test, column: column_of(split.feature), depth, previous, n_endings, edge });
        }
        let means = Vec::from_iter(means.into_iter().map(Sum::total));
        values
            .iter_mut()
            .zip(means[width - n_outputs..].iter().cycle())
            .for_each(|(value, mean)| *value -= mean);
        (
            Self {
                steps,
                endings,
                values,
                n_outputs,
                depth: tree.depth(),
                points: points_for(path.most_columns),
            },
            means,
        )
    }

    pub fn n_bytes(&self) -> usize {
        let of_test = |step: &Step| if let Test::Other(split) = &step.test { split.n_bytes() } else { 0 };
        size_of_val(&*self.steps)
            + size_of_val(&*self.endings)
            + size_of_val(&*self.values)
            + self.steps.iter().map(of_test).sum::<usize>()
    }
}

/// The splits from the root down to the present one.
#[derive(Default)]
struct Path {
    /// Each one's feature, its `Step::previous`, and the cover of the edge to it.
    splits: Vec<(u32, u32, f64)>,
    /// For each feature on the path, the depth to which its last edge led.
    last_edges: FxHashMap<u32, u32>,
    most_columns: usize,
}

impl Path {
    /// Gives the split's `Step::previous`, and the cover of that edge.
    fn enter(&mut self, depth: u32, feature: u32, cover: f64) -> (u32, f64) {
        for (feature, previous, _) in self.splits.drain(depth as usize - 1..).rev() {
            match previous {
                0 => self.last_edges.remove(&feature),
                _ => self.last_edges.insert(feature, previous),
            };
        }
        let previous = self.last_edges.insert(feature, depth + 1).unwrap_or(0);
        self.splits.push((feature, previous, cover));
        self.most_columns = self.most_columns.max(self.last_edges.len());
        (previous, previous.checked_sub(1).map_or(1.0, |at| self.splits[at as usize].2))
    }
}
