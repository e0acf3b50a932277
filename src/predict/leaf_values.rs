//! What the leaves of a `Quantized` predict, by place, and adding that to rows' sums.

use std::ops::Range;

use super::add;
use super::walks::prefetch_all;
use crate::model::ensemble::{Combination, Model};
use crate::model::tree::Tree;

/// The rows whose additions are interleaved, so that their latencies overlap.
const LANES: usize = 8;

pub struct LeafValues {
    /// The length of one tree's prediction.
    width: usize,
    scale: f64,
    /// Predictions times `scale`. If `width` is 1, there is one for each place.
    values: Vec<f64>,
    /// Otherwise, the number of each place's prediction.
    numbers: Vec<u32>,
    /// For each class, the prediction that its pure leaves share. Most leaves of a forest are pure, so this
    /// keeps `values` in the cache.
    pure: Vec<Option<u32>>,
}

impl LeafValues {
    pub fn new(model: &Model) -> Self {
        let width = model.header().task.width();
        let n_nodes = model.n_nodes();
        let (n_values, n_numbers) = if width == 1 { (n_nodes, 0) } else { (0, n_nodes) };
        let (values, numbers) = (Vec::with_capacity(n_values), Vec::with_capacity(n_numbers));
        Self { width, scale: model.output_scale(), values, numbers, pure: vec![None; width] }
    }

    /// Appends a tree, given the node at each of its places.
    pub fn push(&mut self, tree: &Tree, nodes: impl Iterator<Item = usize>) {
        for id in nodes {
            if self.width == 1 {
                self.values.extend(tree.prediction(id).map(|value| value * self.scale));
            } else {
                let number = if tree.nodes()[id].is_leaf() { self.number(tree.prediction(id)) } else { 0 };
                self.numbers.push(number);
            }
        }
    }

    fn number(&mut self, prediction: impl Iterator<Item = f64>) -> u32 {
        let start = self.values.len();
        self.values.extend(prediction.map(|value| value * self.scale));
        let (own, values) = ((start / self.width) as u32, &self.values[start..]);
        let n_nonzero = values.iter().filter(|value| value.to_bits() != 0).count();
        let class = values.iter().position(|&value| value == self.scale).filter(|_| n_nonzero == 1);
        let number = class.map_or(own, |class| *self.pure[class].get_or_insert(own));
        if number != own {
            self.values.truncate(start);
        }
        number
    }

    /// At an inner place of a classifier, that of some leaf.
    pub fn prediction(&self, place: u32) -> Vec<f64> {
        let number = if self.width == 1 { place } else { self.numbers[place as usize] };
        self.values[number as usize * self.width..][..self.width]
            .iter()
            .map(|value| value / self.scale)
            .collect()
    }

    pub fn prefetch(&self, places: Range<usize>) {
        if self.width == 1 { prefetch_all(&self.values[places]) } else { prefetch_all(&self.numbers[places]) }
    }

    /// Adds to some rows' `sums`, in the order of `trees`. `places` has the rows' leaves, tree by tree.
    pub fn add(&self, model: &Model, trees: Range<usize>, places: &[u32], sums: &mut [f64]) {
        let stride = model.task().width();
        let n_rows = sums.len() / stride;
        let each_tree = places.chunks(n_rows);
        match self.width {
            1 => {
                let n_slots = match model.combination() {
                    Combination::Mean => 1,
                    Combination::Sum { baseline, .. } => baseline.len(),
                };
                for (at, tree) in trees.enumerate().take(n_slots) {
                    let (places, sums) = (&places[at * n_rows..], &mut sums[model.slot(tree)..]);
                    let (period, n_grouped) = (n_slots * n_rows, n_rows / LANES * LANES);
                    for row in (0..n_grouped).step_by(LANES) {
                        self.add_numbers::<LANES>(&places[row..], period, &mut sums[row * stride..], stride);
                    }
                    for row in n_grouped..n_rows {
                        self.add_numbers::<1>(&places[row..], period, &mut sums[row * stride..], stride);
                    }
                }
            }
            // Short loops of a known length are unrolled.
            2 => each_tree.for_each(|places| self.add_vectors(2, places, sums)),
            3 => each_tree.for_each(|places| self.add_vectors(3, places, sums)),
            4 => each_tree.for_each(|places| self.add_vectors(4, places, sums)),
            5 => each_tree.for_each(|places| self.add_vectors(5, places, sums)),
            6 => each_tree.for_each(|places| self.add_vectors(6, places, sums)),
            7 => each_tree.for_each(|places| self.add_vectors(7, places, sums)),
            8 => each_tree.for_each(|places| self.add_vectors(8, places, sums)),
            width => each_tree.for_each(|places| self.add_vectors(width, places, sums)),
        }
    }

    /// Adds the first `N` places of each `period` to `N` sums, `stride` apart, which stay in registers meanwhile.
    #[inline(always)]
    fn add_numbers<const N: usize>(
        &self,
        mut places: &[u32],
        period: usize,
        sums: &mut [f64],
        stride: usize,
    ) {
        let mut totals: [f64; N] = std::array::from_fn(|row| sums[row * stride]);
        while let Some(leaves) = places.first_chunk::<N>() {
            totals.iter_mut().zip(leaves).for_each(|(total, &place)| *total += self.values[place as usize]);
            places = places.get(period..).unwrap_or_default();
        }
        totals.into_iter().enumerate().for_each(|(row, total)| sums[row * stride] = total);
    }

    #[inline(always)]
    fn add_vectors(&self, width: usize, places: &[u32], sums: &mut [f64]) {
        for (sums, &place) in sums.chunks_exact_mut(width).zip(places) {
            add(sums, &self.values[self.numbers[place as usize] as usize * width..][..width]);
        }
    }
}
