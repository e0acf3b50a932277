//! The prediction layouts of a model, each built on first use. They are never saved.

use std::sync::OnceLock;

use super::Predictor;
use super::every_step::{BLOCK_ROWS, EveryStep};
use super::flat::Flat;
use super::quantized::Quantized;
use super::walker::repays_quantizing;
use super::walks::MAX_WALKS;
use crate::model::tree::Tree;
use crate::util::parallel::ForkSafeLock;

#[derive(Default)]
pub struct Layouts {
    lock: ForkSafeLock,
    used_features: OnceLock<Vec<usize>>,
    labels: OnceLock<Vec<u32>>,
    outputs: OnceLock<Vec<Vec<f64>>>,
    /// For the caller's row-major `f32` and `f64` data, and for a column-major block of the used features.
    flat_f32: OnceLock<Flat<f32>>,
    flat_f64: OnceLock<Flat<f64>>,
    flat_copied: OnceLock<Flat<f64>>,
    quantized: OnceLock<Option<Quantized>>,
    every_step: OnceLock<Option<EveryStep>>,
}

impl Predictor {
    pub fn used_features(&self) -> &[usize] {
        kept::<Vec<_>>(&self.layouts.used_features, || self.model.used_features())
    }

    pub(super) fn flat_f32(&self) -> &Flat<f32> {
        self.made(&self.layouts.flat_f32, || Flat::new(&self.model, |feature| feature))
    }

    #[inline]
    pub(super) fn flat_f64(&self) -> &Flat<f64> {
        self.made(&self.layouts.flat_f64, || Flat::new(&self.model, |feature| feature))
    }

    pub(super) fn flat_copied(&self) -> &Flat<f64> {
        let slot_of = |feature| self.used_features().partition_point(|&other| other < feature);
        self.made(&self.layouts.flat_copied, || {
            Flat::new(&self.model, |feature| slot_of(feature) * MAX_WALKS)
        })
    }

    #[inline]
    pub(super) fn quantized(&self) -> Option<&Quantized> {
        self.quantized_if(|| repays_quantizing(&self.model, self.used_features().len()))
    }

    /// The first call decides for all.
    #[inline]
    pub(super) fn quantized_if(&self, is_repaid: impl FnOnce() -> bool) -> Option<&Quantized> {
        self.made(&self.layouts.quantized, || is_repaid().then(|| Quantized::new(&self.model))?).as_ref()
    }

    /// `None` if walking is faster even for full blocks.
    pub(super) fn every_step(&self, quantized: &Quantized) -> Option<&EveryStep> {
        let max_steps = BLOCK_ROWS * self.steps_per_row(quantized);
        self.made(&self.layouts.every_step, || EveryStep::new(quantized, max_steps)).as_ref()
    }

    pub(super) fn has_every_step(&self) -> bool {
        matches!(self.layouts.every_step.get(), Some(Some(_)))
    }

    /// Each tree's predictions times `Model::output_scale`, contiguous and node-major.
    #[inline]
    pub(super) fn outputs(&self) -> &[Vec<f64>] {
        let pack = |tree: &Tree| {
            let (scale, n_nodes) = (self.model.output_scale(), tree.nodes().len());
            let mut outputs = Vec::with_capacity(n_nodes * self.tree_width);
            (0..n_nodes).flat_map(|id| tree.prediction(id)).for_each(|value| outputs.push(value * scale));
            outputs
        };
        self.made::<Vec<_>>(&self.layouts.outputs, || {
            self.model.trees().iter().map(|tree| pack(tree)).collect()
        })
    }

    /// Each node's predicted class. `None` unless the model is one tree with one target.
    #[inline]
    pub(super) fn labels(&self) -> Option<&[u32]> {
        let find = || {
            let tree = &self.model.trees()[0];
            (0..tree.nodes().len())
                .flat_map(|id| tree.labels(id, self.model.costs()))
                .map(|class| class as u32)
                .collect()
        };
        (self.is_one_tree() && self.model.header().task.n_targets == 1)
            .then(|| self.made::<Vec<_>>(&self.layouts.labels, find).as_slice())
    }

    #[inline(always)]
    fn made<'a, T>(&self, layout: &'a OnceLock<T>, make: impl FnOnce() -> T) -> &'a T {
        layout.get().unwrap_or_else(|| self.make(layout, make))
    }

    /// One thread at a time, or each thread of the first batch would make its own copy.
    #[cold]
    fn make<'a, T>(&self, layout: &'a OnceLock<T>, make: impl FnOnce() -> T) -> &'a T {
        self.layouts.lock.with(|| kept(layout, make))
    }
}

/// As `get_or_init`, but `make` runs outside its lock, so that a child forked meanwhile cannot deadlock.
#[inline]
fn kept<T>(layout: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    layout.get().unwrap_or_else(|| {
        let made = make();
        layout.get_or_init(|| made)
    })
}
