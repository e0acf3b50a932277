//! The tables that are made from a model on first use. They are never stored.

use std::sync::OnceLock;

use super::Predictor;
use super::flat::{Flat, n_sides};
use super::quantized::Quantized;
use crate::error::Result;
use crate::model::tree::Tree;
use crate::util::memory::require_room;
use crate::util::parallel::Turns;

#[derive(Default)]
pub struct Layouts {
    turns: Turns,
    used_features: OnceLock<Vec<usize>>,
    majorities: OnceLock<Vec<u32>>,
    outputs: OnceLock<Vec<Vec<f64>>>,
    /// For whole rows of each type, and for copies of the used features.
    flat_f32: OnceLock<Flat<f32>>,
    flat_f64: OnceLock<Flat<f64>>,
    flat_copied: OnceLock<Flat<f64>>,
    quantized: OnceLock<Option<Quantized>>,
}

impl Predictor {
    pub fn used_features(&self) -> &[usize] {
        kept::<Vec<_>>(&self.layouts.used_features, || self.model.used_features())
    }

    pub(super) fn flat_f32(&self) -> Result<&Flat<f32>> {
        self.made(&self.layouts.flat_f32, step_bytes, || Flat::new(&self.model, |feature| feature))
    }

    #[inline]
    pub(super) fn flat_f64(&self) -> Result<&Flat<f64>> {
        self.made(&self.layouts.flat_f64, step_bytes, || Flat::new(&self.model, |feature| feature))
    }

    pub(super) fn flat_copied(&self) -> Result<&Flat<f64>> {
        let slot_of = |feature| self.used_features().partition_point(|&other| other < feature);
        self.made(&self.layouts.flat_copied, step_bytes, || Flat::new(&self.model, slot_of))
    }

    pub(super) fn quantized(&self) -> Result<Option<&Quantized>> {
        Ok(self
            .made(&self.layouts.quantized, step_bytes, || Quantized::new(&self.model, self.used_features()))?
            .as_ref())
    }

    /// Each tree's predictions, node after node, packed closer than the tree keeps them.
    #[inline]
    pub(super) fn outputs(&self) -> Result<&[Vec<f64>]> {
        let pack = |tree: &Tree| {
            let (headroom, n_nodes) = (self.model.headroom(), tree.nodes().len());
            let mut outputs = Vec::with_capacity(n_nodes * self.tree_width);
            (0..n_nodes).flat_map(|id| tree.prediction(id)).for_each(|value| outputs.push(value * headroom));
            outputs
        };
        let pack_all = || self.model.trees().iter().map(|tree| pack(tree)).collect();
        let n_bytes = |tree: &Tree| tree.nodes().len() * self.tree_width * size_of::<f64>();
        Ok(self.made(&self.layouts.outputs, n_bytes, pack_all)?)
    }

    /// Each node's class, if that is the model's: for one tree with one target.
    #[inline]
    pub(super) fn majorities(&self) -> Result<Option<&[u32]>> {
        let tree = &self.model.trees()[0];
        if !self.is_one_tree() || tree.header().task.n_targets > 1 {
            return Ok(None);
        }
        let find =
            || (0..tree.nodes().len()).flat_map(|id| tree.majorities(id)).map(|class| class as u32).collect();
        Ok(Some(self.made(
            &self.layouts.majorities,
            |tree| 2 * tree.nodes().len() * size_of::<u32>(),
            find,
        )?))
    }

    #[inline(always)]
    fn made<'a, T>(
        &self,
        layout: &'a OnceLock<T>,
        n_bytes: impl Fn(&Tree) -> usize,
        make: impl FnOnce() -> T,
    ) -> Result<&'a T> {
        match layout.get() {
            Some(made) => Ok(made),
            None => self.make(layout, n_bytes, make),
        }
    }

    #[cold]
    fn make<'a, T>(
        &self,
        layout: &'a OnceLock<T>,
        n_bytes: impl Fn(&Tree) -> usize,
        make: impl FnOnce() -> T,
    ) -> Result<&'a T> {
        // One thread at a time, since asking for room takes it for a moment from a thread that is using it.
        self.layouts.turns.take(|| {
            if layout.get().is_none() {
                require_room(self.model.trees().iter().map(|tree| n_bytes(tree)).sum())?;
            }
            Ok(kept(layout, make))
        })
    }
}

/// As `get_or_init`, which would leave a child that was forked during `make` to wait for ever.
#[inline]
fn kept<T>(layout: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    layout.get().unwrap_or_else(|| {
        let made = make();
        layout.get_or_init(|| made)
    })
}

/// The most that a layout of the tree's steps takes, while it is made.
fn step_bytes(tree: &Tree) -> usize {
    48 * tree.nodes().len() + tree.splits().map(n_sides).sum::<usize>()
}
