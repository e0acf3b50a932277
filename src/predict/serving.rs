//! Readying a model for a service: layouts made ahead of the first call, and a large ensemble without its trees.
//!
//! Trees take several times the memory of their quantized layout, which has all that prediction needs. So they
//! can go, and be made again from it. Only what describes the fit is lost, such as impurities and margins.

use std::sync::Arc;

use super::Predictor;
use super::quantized::Quantized;
use crate::model::format::PackedNumbers;
use crate::model::tree::{Builder, Header, Stats, Tree, Units};

/// Smaller models keep their trees, which then take a few megabytes.
const MIN_RELEASED_NODES: usize = 1 << 16;

impl Predictor {
    /// Makes the layouts now, so that no call waits for one, and forked workers share them.
    pub fn prepare(&self) {
        self.used_features();
        match self.quantized() {
            Some(quantized) => _ = self.every_step(quantized),
            None => _ = (self.flat_f64(), self.flat_copied(), self.outputs(), self.labels()),
        }
    }

    /// Prepares, and lets go of the trees if they are large and no call needs them.
    pub fn release_trees(&mut self) {
        let is_large = self.model.n_nodes() >= MIN_RELEASED_NODES && !self.is_one_tree();
        if is_large {
            // Even for too few trees to repay it in time, since it does in memory.
            self.quantized_if(|| true);
        }
        self.prepare();
        if is_large && self.quantized().is_some() && self.covers.is_empty() {
            let model = &self.model;
            let pack =
                |tree: &Arc<Tree>| PackedNumbers::new(tree.nodes().iter().map(|it| model.cover(&it.stats)));
            self.covers = model.trees().iter().map(pack).collect();
            self.model.release_trees();
        }
    }

    /// The model's trees, or after `release_trees` others with the same nodes, predictions and covers.
    pub fn trees(&self) -> impl Iterator<Item = Arc<Tree>> {
        (0..self.model.n_trees()).map(|tree| self.tree(tree))
    }

    pub fn tree(&self, tree: usize) -> Arc<Tree> {
        let Some(covers) = self.covers.get(tree) else { return Arc::clone(&self.model.trees()[tree]) };
        let quantized = self.quantized().expect("only a quantized model lets go of its trees");
        restored(quantized, tree, self.model.header(), &covers.unpack()).into()
    }
}

fn restored(quantized: &Quantized, tree: usize, header: &Header, covers: &[f64]) -> Tree {
    let header = Header {
        has_class_rows: false,
        has_shares: header.task.has_classes(),
        has_unconstrained: false,
        units: Units::default(),
        ..*header
    };
    let (mut builder, mut places) = (Builder::new(header, covers.len()), vec![0; covers.len()]);
    quantized.places(tree).for_each(|place| places[quantized.node(place)] = place);
    for (place, &cover) in places.into_iter().zip(covers) {
        let stats = Stats { rows: cover, weight: cover.max(f64::MIN_POSITIVE), impurity: 0.0 };
        builder.push(stats, &quantized.leaf_values.prediction(place), quantized.restored_split(place));
    }
    builder.finish()
}
