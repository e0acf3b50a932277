//! The histograms of a node whose rows are on other machines.

use std::iter::once;
use std::sync::Arc;

use super::NodeIndex;
use crate::data::Dataset;
use crate::impurity::{Cell, Cells, Criterion, add, subtract};

/// A second moment is held as this many cells of 32 bits, so that cells can be added without carrying.
const N_MOMENT_CELLS: usize = 4;

pub struct Counted {
    /// Each feature's histogram in turn, and then in boosting the `second_moments`.
    pub cells: Vec<i64>,
    /// Where each of those parts starts.
    starts: Arc<[usize]>,
}

impl Counted {
    /// `width` is the criterion's.
    pub fn new(cells: Vec<i64>, data: &Dataset, width: usize) -> Self {
        let ends = data.features.iter().scan(0, |end, feature| {
            *end += feature.n_ranks() * width;
            Some(*end)
        });
        Self { cells, starts: once(0).chain(ends).collect() }
    }

    /// The size of the histograms.
    pub fn n_cells(data: &Dataset, width: usize) -> usize {
        data.features.iter().map(|feature| feature.n_ranks() * width).sum()
    }

    /// What is left without the rows that have these cells.
    pub fn without(mut self, cells: &[i64]) -> Self {
        subtract(&mut self.cells, cells);
        self
    }

    pub fn histogram<T: Cell>(&self, feature: usize) -> Vec<T> {
        self.cells[self.starts[feature]..self.starts[feature + 1]]
            .iter()
            .map(|&cell| T::narrow(cell))
            .collect()
    }

    pub fn index<C: Criterion>(&self, feature: usize, criterion: &C) -> NodeIndex<C> {
        let bins = self.histogram(feature);
        let mut present = bins.chunks_exact(criterion.width()).filter(|bin| criterion.size(bin).weight > 0);
        if present.nth(1).is_some() { NodeIndex::Histogram(bins) } else { NodeIndex::Constant }
    }

    pub fn total<C: Criterion>(&self, criterion: &C) -> Cells<C> {
        let mut total = criterion.zero();
        self.histogram(0).chunks_exact(criterion.width()).for_each(|bin| add(&mut total, bin));
        total
    }

    pub fn cells_of_moments(moments: [i128; 3]) -> impl Iterator<Item = i64> {
        let cells = |moment: i128| (0..N_MOMENT_CELLS).map(move |at| i64::from((moment >> (32 * at)) as u32));
        moments.into_iter().flat_map(cells)
    }

    /// As `Criterion::dispersion` in boosting, from the total gradient and hessian.
    pub fn dispersion(&self, [neg_gradient, hessian]: [f64; 2]) -> f64 {
        let (parts, _) = self.cells[self.starts[self.starts.len() - 1]..].as_chunks::<N_MOMENT_CELLS>();
        // It wraps as two's complement does, since a negative moment's cells were unsigned.
        let moment = |at: usize| {
            parts[at].iter().rfold(0i128, |high, &cell| (high << 32).wrapping_add(cell.into())) as f64
        };
        let step = neg_gradient / hessian;
        (moment(0) - 2.0 * step * moment(1) + step * step * moment(2)).max(0.0) / hessian
    }
}
