//! Several targets at once: the mean of one criterion over them.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Criterion, FractionalRow, Predictions, Sample, Scales, Size, Sweep};
use crate::data::rows::Rows;
use crate::data::targets::Summary;

/// The cells are those of each target in turn. A sample's label is its offset in `Encoded::labels`.
#[derive(Clone)]
pub struct MultiOutput<C>(Arc<Encoded<C>>);

struct Encoded<C> {
    parts: Vec<Part<C>>,
    /// Row by row, a label for each target. A row's weight is the same for all of them.
    labels: Vec<i64>,
    scales: Scales,
}

struct Part<C> {
    criterion: C,
    first_cell: usize,
    /// Turns its scores into their part of the mean.
    factor: f64,
}

impl<C: Criterion<Sample = FractionalRow>> MultiOutput<C> {
    pub fn new(criteria: impl Iterator<Item = C>) -> Self {
        Self::of(criteria.collect(), Vec::new())
    }

    fn of(criteria: Vec<C>, labels: Vec<i64>) -> Self {
        // The coarsest scale, so that no factor can overflow.
        let cost = criteria.iter().map(|criterion| criterion.scales().cost).fold(f64::MAX, f64::min);
        let scales = Scales { cost, ..criteria[0].scales() };
        let (n_targets, mut n_cells) = (criteria.len() as f64, 0);
        let parts = criteria.into_iter().map(|criterion| {
            let first_cell = n_cells;
            n_cells += criterion.width();
            Part { factor: cost / criterion.scales().cost / n_targets, criterion, first_cell }
        });
        Self(Arc::new(Encoded { parts: parts.collect(), labels, scales }))
    }

    #[inline]
    fn samples(&self, sample: FractionalRow) -> impl Iterator<Item = FractionalRow> {
        let labels = &self.0.labels[sample.label() as usize..][..self.0.parts.len()];
        labels.iter().map(move |&label| sample.with_label(label))
    }
}

impl<C: Criterion<Sample = FractionalRow>> Part<C> {
    fn cells<'a>(&self, all: &'a [i64]) -> &'a [i64] {
        &all[self.first_cell..][..self.criterion.width()]
    }
}

impl<C: Criterion<Sample = FractionalRow>> Criterion for MultiOutput<C> {
    type Response = C::Response;
    type Sample = FractionalRow;
    type Sweep<'a>
        = MultiOutputSweep<'a, C>
    where
        Self: 'a;

    fn encode(&mut self, response: &C::Response, rows: &Rows, summary: &Summary) -> Vec<FractionalRow> {
        let mut criteria = Vec::from_iter(self.0.parts.iter().map(|part| part.criterion.clone()));
        let n_targets = criteria.len();
        let (mut labels, mut samples) = (vec![0; rows.len() * n_targets], Vec::new());
        for (target, criterion) in criteria.iter_mut().enumerate() {
            samples = criterion.encode(response, rows, summary);
            let slots = labels.iter_mut().skip(target).step_by(n_targets);
            slots.zip(&samples).for_each(|(slot, sample)| *slot = sample.label());
        }
        *self = Self::of(criteria, labels);
        let starts = (0..).step_by(n_targets);
        samples.into_iter().zip(starts).map(|(sample, start)| sample.with_label(start)).collect()
    }

    fn can_keep_encoding(&self, summary: &Summary, n_rows: usize) -> bool {
        self.0.parts.iter().all(|part| part.criterion.can_keep_encoding(summary, n_rows))
    }

    fn scales(&self) -> Scales {
        self.0.scales
    }

    fn width(&self) -> usize {
        self.0.parts.last().map_or(0, |last| last.first_cell + last.criterion.width())
    }

    #[inline]
    fn count(&self, cells: &mut [i64], sample: FractionalRow, sign: i64) {
        for (part, sample) in self.0.parts.iter().zip(self.samples(sample)) {
            part.criterion.count(&mut cells[part.first_cell..], sample, sign);
        }
    }

    fn size(&self, cells: &[i64]) -> Size {
        self.0.parts[0].criterion.size(cells)
    }

    fn score(&self, cells: &[i64]) -> f64 {
        self.0.parts.iter().map(|part| part.factor * part.criterion.score(part.cells(cells))).sum()
    }

    fn append_prediction(&self, cells: &[i64], prediction: &mut Predictions) {
        self.0.parts.iter().for_each(|part| part.criterion.append_prediction(part.cells(cells), prediction));
    }

    fn sweep<'a>(&'a self, mut first: &'a mut [i64], total: &'a [i64]) -> MultiOutputSweep<'a, C> {
        let sweeps = self.0.parts.iter().map(|part| {
            let own = first.split_off_mut(..part.criterion.width()).expect("cells for every target");
            part.criterion.sweep(own, part.cells(total))
        });
        MultiOutputSweep { criterion: self, sweeps: sweeps.collect(), best_so_far: 0.0 }
    }
}

pub struct MultiOutputSweep<'a, C: Criterion + 'a> {
    criterion: &'a MultiOutput<C>,
    sweeps: SmallVec<[C::Sweep<'a>; 4]>,
    best_so_far: f64,
}

impl<C: Criterion<Sample = FractionalRow>> Sweep<MultiOutput<C>> for MultiOutputSweep<'_, C> {
    #[inline]
    fn push(&mut self, sample: FractionalRow) {
        self.sweeps.iter_mut().zip(self.criterion.samples(sample)).for_each(|(sweep, own)| sweep.push(own));
    }

    fn push_bin(&mut self, bin: &[i64]) {
        self.sweeps
            .iter_mut()
            .zip(&self.criterion.0.parts)
            .for_each(|(sweep, part)| sweep.push_bin(part.cells(bin)));
    }

    fn first_size(&self) -> Size {
        self.sweeps[0].first_size()
    }

    #[inline]
    fn decrease(&mut self) -> f64 {
        self.sweeps
            .iter_mut()
            .zip(&self.criterion.0.parts)
            .map(|(sweep, part)| part.factor * sweep.decrease())
            .sum()
    }

    /// A mean beats the best so far only if one of its terms does.
    fn set_best_so_far(&mut self, best_so_far: f64) {
        self.best_so_far = best_so_far;
        let share = best_so_far / self.sweeps.len() as f64;
        self.sweeps
            .iter_mut()
            .zip(&self.criterion.0.parts)
            .for_each(|(sweep, part)| sweep.set_best_so_far(share / part.factor));
    }

    #[inline]
    fn may_pass(&self) -> bool {
        match self.decrease_bound() {
            Some((bound, product)) => bound >= self.best_so_far * product,
            None => self.sweeps.iter().fold(false, |may_pass, sweep| may_pass | sweep.may_pass()),
        }
    }

    #[inline]
    fn decrease_bound(&self) -> Option<(f64, f64)> {
        self.sweeps.iter().zip(&self.criterion.0.parts).try_fold((0.0, 0.0), |(sum, _), (sweep, part)| {
            sweep.decrease_bound().map(|(bound, product)| (sum + part.factor * bound, product))
        })
    }
}
