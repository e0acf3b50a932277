//! What the grower asks of the machines that hold a tree's rows.
//!
//! Nodes are numbered in the order of their creation, with the root as 0.

use std::iter::repeat_n;

use serde::{Deserialize, Serialize};

use crate::data::Feature;
use crate::data::targets::{Location, Summary};
use crate::model::rule::{Route, Split};

/// It says everything about the tree so far, so that it can be answered with no memory of earlier ones.
#[derive(Default, Serialize, Deserialize)]
pub struct TreeRequest {
    pub routings: Vec<Routing>,
    pub queries: Vec<Query>,
}

/// A split in terms of ranks. Its children take the next free numbers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Routing {
    pub node: usize,
    pub feature: usize,
    pub n_branches: usize,
    /// Runs of ranks: the length of each, and its branch.
    runs: Vec<(usize, u32)>,
}

/// The reply is one `Totals`.
#[derive(Serialize, Deserialize)]
pub struct Query {
    pub node: usize,
    pub wanted: Wanted,
}

#[derive(Serialize, Deserialize)]
pub enum Wanted {
    /// `Targets::tally`, about these origins.
    Tally(Vec<f64>),
    /// The cells of `Counted`.
    Histograms(Encoding),
}

/// The part of a summary by which `Criterion::encode` chooses its fixed point.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Encoding {
    weight: f64,
    locations: Vec<[f64; 2]>,
}

impl TreeRequest {
    pub fn of_root(wanted: Wanted) -> Self {
        Self { routings: Vec::new(), queries: vec![Query { node: 0, wanted }] }
    }
}

impl Routing {
    pub fn new(node: usize, split: &Split, feature: &Feature) -> Self {
        let branch_of = |rank| match split.route(|_| feature.value_of_rank(rank)) {
            Route::Branch(branch) => branch,
            // None of the node's rows has such a value.
            Route::Stop | Route::Spread => 0,
        };
        let branches = Vec::from_iter((0..feature.n_ranks() as u32).map(branch_of));
        let runs = branches.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0])).collect();
        Self { node, feature: split.feature as usize, n_branches: split.n_branches(), runs }
    }

    /// The branch of each rank.
    pub fn branches(&self) -> impl Iterator<Item = u32> {
        self.runs.iter().flat_map(|&(len, branch)| repeat_n(branch, len))
    }
}

impl Encoding {
    pub fn of(summary: &Summary) -> Self {
        let locations = summary.locations.iter().map(|it| [it.centre, it.deviation]).collect();
        Self { weight: summary.stats.weight, locations }
    }

    pub fn summary(&self) -> Summary {
        let locations = self.locations.iter().map(|&[centre, deviation]| Location { centre, deviation });
        let mut summary = Summary { locations: locations.collect(), ..Summary::default() };
        summary.stats.weight = self.weight;
        summary
    }
}
