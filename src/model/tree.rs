//! A fitted tree: a flat arena in preorder, with statistics on every node. Nothing recurses on depth.

mod builder;

use std::collections::BTreeMap;

pub use builder::Builder;

use crate::error::{Result, require};
use crate::model::label::{self, Costs};
use crate::model::rounding::{Scale, round_threshold};
use crate::model::rule::{Missing, Route, Split};
use crate::util::numeric::{TIE_TOLERANCE, scale_by};

/// What the nodes predict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task {
    pub n_targets: usize,
    /// The most classes that a target has, or 0 if the targets are numbers.
    pub n_classes: usize,
}

/// What all the nodes of a tree have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    pub task: Task,
    pub n_features: usize,
    /// Whether nodes also store each class's row count, which sample weights make differ from its weight.
    pub has_class_rows: bool,
    /// Whether nodes store class shares instead of weights, so that a share clipped to a bound stays exact.
    pub has_shares: bool,
    /// Whether nodes also store their class weights or number from before monotonic constraints were applied.
    pub has_unconstrained: bool,
    pub units: Units,
}

/// Weights and impurities are stored divided by 2 to these powers, so that extreme data cannot overflow. Both
/// are 0 for ordinary data. A "kept" number is in these units, and a "real" one is in the user's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Units {
    pub weight: i32,
    pub impurity: i32,
}

/// The training rows that reached a node. After a refit there may be none, and the node's values are then its
/// parent's prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    /// The row count, which is fractional below a `Missing::Spread`.
    pub rows: f64,
    pub weight: f64,
    pub impurity: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub stats: Stats,
    /// Where its split is in `Tree::splits`, or `NO_SPLIT`.
    split: u32,
    /// Where its children start in `Tree::child_ids`. They end where those of the next node start.
    first_child: u32,
}

const NO_SPLIT: u32 = u32::MAX;

#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    header: Header,
    nodes: Vec<Node>,
    /// Stored separately, since half the nodes are leaves and have none.
    splits: Vec<Split>,
    child_ids: Vec<u32>,
    /// Node-major, in the layout that `Tree::values` describes.
    values: Vec<f64>,
    depth: usize,
}

/// A node at which a row ends, and the share of the row that ends there.
pub type Ending = (usize, f64);

impl Task {
    pub const NUMBER: Self = Self { n_targets: 1, n_classes: 0 };

    pub fn has_classes(self) -> bool {
        self.n_classes > 0
    }

    /// Whether a prediction is one number: a mean, or the share of the second of two classes.
    pub fn predicts_one_number(self) -> bool {
        self.n_targets == 1 && self.n_classes <= 2
    }

    /// The length of one target's prediction: its class shares, or its one number.
    pub fn target_width(self) -> usize {
        self.n_classes.max(1)
    }

    pub fn width(self) -> usize {
        self.n_targets * self.target_width()
    }
}

impl Header {
    /// What a node's values must be divided by to give its prediction.
    #[inline]
    pub fn total_of(&self, stats: &Stats) -> f64 {
        if self.task.has_classes() && !self.has_shares && !stats.is_empty() { stats.weight } else { 1.0 }
    }

    pub fn values_per_node(&self) -> usize {
        self.task.width() * (1 + usize::from(self.has_class_rows) + usize::from(self.has_unconstrained))
    }
}

impl Units {
    pub fn real_weight(self, weight: f64) -> f64 {
        scale_by(weight, self.weight)
    }

    pub fn real_impurity(self, impurity: f64) -> f64 {
        scale_by(impurity, self.impurity)
    }

    pub fn kept_impurity(self, real: f64) -> f64 {
        scale_by(real, -self.impurity)
    }
}

impl Stats {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.weight == 0.0
    }

    pub fn cost(&self) -> f64 {
        self.weight * self.impurity
    }

    /// The tie tolerance between two costs at this node.
    pub fn tie_tolerance(&self, task: Task) -> f64 {
        TIE_TOLERANCE * if task.has_classes() { self.weight } else { self.cost() }
    }
}

impl Node {
    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.split == NO_SPLIT
    }
}

impl Tree {
    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.splits.iter()
    }

    /// Its approximate size in memory.
    pub fn n_bytes(&self) -> usize {
        self.splits().map(Split::n_bytes).sum::<usize>()
            + size_of_val(&*self.nodes)
            + size_of_val(&*self.child_ids)
            + size_of_val(&*self.values)
    }

    /// Whether a row can go down several branches.
    pub fn spreads_rows(&self) -> bool {
        self.splits().any(|split| split.missing == Missing::Spread)
    }

    /// The most nodes that one row can enter.
    pub fn max_visits(&self) -> usize {
        if self.spreads_rows() { self.nodes.len() } else { self.depth + 1 }
    }

    #[inline]
    pub fn split(&self, id: usize) -> Option<&Split> {
        self.splits.get(self.nodes[id].split as usize)
    }

    pub fn n_leaves(&self) -> usize {
        self.nodes.len() - self.splits.len()
    }

    #[inline]
    pub fn children(&self, id: usize) -> &[u32] {
        let end = self.nodes.get(id + 1).map_or(self.child_ids.len(), |next| next.first_child as usize);
        &self.child_ids[self.nodes[id].first_child as usize..end]
    }

    /// The node's numbers or class weights, then its class rows and its unconstrained values if it has them.
    #[inline]
    pub fn values(&self, id: usize) -> &[f64] {
        let width = self.header.values_per_node();
        &self.values[id * width..][..width]
    }

    /// The training rows of each class.
    pub fn class_rows(&self, id: usize) -> Vec<f64> {
        let width = self.header.task.width();
        let rows = &self.values(id)[width * usize::from(self.header.has_class_rows)..][..width];
        if self.nodes[id].stats.is_empty() { vec![0.0; width] } else { rows.to_vec() }
    }

    /// The class weights or the numbers of the node's training rows, before any monotonic constraint.
    pub fn unconstrained(&self, id: usize) -> Vec<f64> {
        let (header, values, stats) = (&self.header, self.values(id), &self.nodes[id].stats);
        let width = header.task.width();
        match (header.has_unconstrained, header.has_shares) {
            _ if stats.is_empty() => vec![0.0; width],
            (true, _) => values[values.len() - width..].to_vec(),
            // The file has only constrained shares. If every row weighs 1, the row counts give the weights.
            (false, true) if self.nodes[0].stats.rows == self.nodes[0].stats.weight => {
                let rows = self.class_rows(id);
                rows.iter().map(|count| count * (stats.weight / stats.rows)).collect()
            }
            (false, true) => values[..width].iter().map(|share| share * stats.weight).collect(),
            (false, false) => values[..width].to_vec(),
        }
    }

    /// Whether a monotonic constraint changed the node's prediction by more than rounding.
    pub fn is_constrained(&self, id: usize) -> bool {
        let (header, weight) = (&self.header, self.nodes[id].stats.weight);
        let differs = |(own, predicted): (f64, f64)| match header.task.has_classes() {
            true => (own / weight - predicted).abs() > TIE_TOLERANCE,
            false => (own - predicted).abs() > TIE_TOLERANCE * own.abs(),
        };
        (header.has_unconstrained || header.has_shares)
            && weight > 0.0
            && self.unconstrained(id).into_iter().zip(self.prediction(id)).any(differs)
    }

    /// The node's class shares or its number, target by target.
    #[inline]
    pub fn prediction(&self, id: usize) -> impl Iterator<Item = f64> {
        let task = self.header.task;
        let total = self.header.total_of(&self.nodes[id].stats);
        self.values(id)[..task.width()].iter().map(move |value| value / total)
    }

    /// For each target, the node's predicted class.
    pub fn labels(&self, id: usize, costs: Option<&Costs>) -> impl Iterator<Item = usize> {
        let task = self.header.task;
        self.values(id)[..task.width()]
            .chunks(task.target_width())
            .map(move |values| label::choose(values, costs))
    }

    /// Each child, with the share of a spread row that enters it. Children that all weigh 0 count as equal.
    pub fn shares(&self, id: usize) -> impl DoubleEndedIterator<Item = Ending> {
        let children = self.children(id).iter().map(|&child| child as usize);
        let weighed = children.map(|child| (child, self.nodes[child].stats.weight));
        let total: f64 = weighed.clone().map(|(_, weight)| weight).sum();
        let equal = 1.0 / weighed.len() as f64;
        weighed.map(move |(child, weight)| (child, if total > 0.0 { weight / total } else { equal }))
    }

    /// The decrease in weight × impurity from a node to its children.
    pub fn decrease(&self, id: usize) -> f64 {
        let (stats, children) = (&self.nodes[id].stats, self.children(id));
        let below: f64 = children.iter().map(|&child| self.nodes[child as usize].stats.cost()).sum();
        let decrease = stats.cost() - below;
        if children.is_empty() || decrease <= stats.tie_tolerance(self.header.task) { 0.0 } else { decrease }
    }

    /// Routes a row down from `id` to the node where it ends. `Err` holds a node that spreads it instead.
    #[inline]
    pub fn descend(
        &self,
        mut id: usize,
        value_of: impl Fn(usize) -> f64,
    ) -> std::result::Result<usize, usize> {
        while let Some(split) = self.split(id) {
            match split.route(&value_of) {
                Route::Branch(branch) => id = self.children(id)[branch as usize] as usize,
                Route::Stop => break,
                Route::Spread => return Err(id),
            }
        }
        Ok(id)
    }

    /// Visits, in preorder, every node that a row enters from `start` down. `visit` gets the node, the
    /// row's share in it, and whether that share ends there.
    pub fn walk(&self, start: usize, value_of: impl Fn(usize) -> f64, mut visit: impl FnMut(Ending, bool)) {
        let mut waiting = Vec::new();
        let mut next = Some((start, 1.0));
        while let Some((id, share)) = next.take().or_else(|| waiting.pop()) {
            let route = self.split(id).map_or(Route::Stop, |split| split.route(&value_of));
            visit((id, share), route == Route::Stop);
            match route {
                Route::Branch(branch) => next = Some((self.children(id)[branch as usize] as usize, share)),
                Route::Spread => waiting.extend(self.shares(id).rev().map(|(to, part)| (to, share * part))),
                Route::Stop => {}
            }
        }
    }

    /// A copy for columns that have gained levels. `features` has each column's new code for each old level.
    pub fn recoded(&self, features: &BTreeMap<u32, Vec<u32>>) -> Result<Tree> {
        let mut tree = self.clone();
        let ascend = features.values().all(|codes| codes.is_sorted_by(|first, second| first < second));
        let is_whole = tree.splits.iter_mut().all(|split| split.recode(features).is_some());
        require(ascend && is_whole, "Every level needs a new code, in the order of the old ones.")?;
        Ok(tree)
    }

    /// A copy with round thresholds, but for those of surrogates. `scales` has an entry for each feature.
    pub fn rounded(&self, scales: &[Scale]) -> Tree {
        let mut tree = self.clone();
        tree.splits
            .iter_mut()
            .for_each(|split| round_threshold(&mut split.rule, scales[split.feature as usize]));
        tree
    }

    /// A copy in which every node that `is_leaf` picks is a leaf, without its descendants.
    pub fn collapsed(&self, is_leaf: impl Fn(usize) -> bool) -> Result<Tree> {
        let mut builder = Builder::new(self.header, 0);
        let mut waiting = vec![0];
        while let Some(id) = waiting.pop() {
            let split = self.split(id).filter(|_| !is_leaf(id));
            builder.make_room()?;
            builder.push(self.nodes[id].stats, self.values(id), split.cloned());
            if split.is_some() {
                waiting.extend(self.children(id).iter().rev().map(|&child| child as usize));
            }
        }
        Ok(builder.finish())
    }
}
