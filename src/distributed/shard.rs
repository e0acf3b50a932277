//! Consecutive rows of the table, as bins, on one machine.

use super::Request;
use super::boost_shard::Round;
use super::node_ranges::NodeRanges;
use crate::data::Dataset;
use crate::data::targets::Labels;
use crate::error::{Error, Result};

pub struct Shard {
    pub data: Dataset,
    pub labels: Labels<'static>,
    /// None of them is 0.
    pub weights: Option<Vec<f64>>,
    /// The rows from this one on are held out.
    pub n_trained: usize,
}

/// What earlier requests have left, to save work. No reply depends on it, so it may be lost at any time.
#[derive(Default)]
pub struct Progress {
    /// Each row's scores after `n_rounds` of boosting, or nothing.
    pub scores: Vec<f64>,
    pub n_rounds: usize,
    pub(super) round: Round,
    /// For each tree that is being grown.
    pub(super) nodes: Vec<NodeRanges>,
}

impl Progress {
    pub fn new(scores: Vec<f64>, n_rounds: usize) -> Self {
        Self { scores, n_rounds, ..Self::default() }
    }
}

impl Shard {
    /// The reply, or `None` as in `Exchange`. `n_before` is the number of training rows in earlier shards.
    pub fn answer(
        &self,
        request: &[u8],
        n_before: usize,
        progress: &mut Progress,
    ) -> Result<Option<Vec<u8>>> {
        let request = rmp_serde::from_slice(request).map_err(|_| {
            Error::Input(
                "A worker cannot read the client's request. Give both the same release of rtree.".into(),
            )
        })?;
        match request {
            Request::Tree(request) => request.answer(self, progress).map(Some),
            Request::Boost(request) => request.answer(self, n_before, progress),
        }
    }
}
