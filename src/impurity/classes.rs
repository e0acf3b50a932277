//! Gini and entropy among any number of classes.

use std::marker::PhantomData;

use smallvec::{SmallVec, smallvec};

use super::{Cell, Criterion, EntropyTerms, Predictions, Quadratic, Sample, Scales, Size, Sweep, add};
use crate::data::rows::Rows;
use crate::data::targets::{Summary, Targets, Values};
use crate::params::Impurity;

/// With more classes, summing over them costs more than skipping a block of rows saves.
const MAX_SKIPPING_CLASSES: usize = 32;

/// The cells are the weight of each class and, if the sample counts them apart, the rows.
#[derive(Clone)]
pub struct Classes<'t, S> {
    target: usize,
    n_classes: usize,
    is_entropy: bool,
    terms: EntropyTerms<'t>,
    /// The relative error that a running sum of terms can gather.
    drift: f64,
    weight_scale: f64,
    sample: PhantomData<S>,
}

impl<'t, S: Sample> Classes<'t, S> {
    pub fn new(targets: &Targets, target: usize, terms: EntropyTerms<'t>) -> Self {
        let n_classes = targets.task.n_classes;
        Self {
            target,
            n_classes,
            is_entropy: match targets.impurity {
                Impurity::Gini => false,
                Impurity::Entropy => true,
                Impurity::SquaredError | Impurity::AbsoluteError | Impurity::Poisson => unreachable!(),
            },
            terms,
            drift: 2.0 * f64::EPSILON * (targets.n_rows() + n_classes) as f64,
            weight_scale: 1.0,
            sample: PhantomData,
        }
    }

    #[inline]
    fn weights<'a>(&self, cells: &'a [S::Cell]) -> &'a [S::Cell] {
        &cells[..self.n_classes]
    }

    /// Both impurities come from the sum of this term over the classes.
    #[inline]
    fn term(&self, weight: i64) -> f64 {
        if self.is_entropy { self.terms.of(weight) } else { (weight as f64).powi(2) }
    }

    #[inline]
    fn sum_of_terms(&self, weights: &[S::Cell]) -> f64 {
        weights.iter().map(|&weight| self.term(weight.into())).sum()
    }

    #[inline]
    fn score_from(&self, terms: f64, weight: i64) -> f64 {
        if self.is_entropy { terms - self.terms.of(weight) } else { terms / weight as f64 }
    }
}

impl<'t, S: Sample> Criterion for Classes<'t, S> {
    type Response = Targets<'t>;
    type Sample = S;
    type Sweep<'a>
        = ClassSweep<'a, S>
    where
        Self: 'a;

    fn encode(&mut self, targets: &Targets, rows: &Rows, summary: &Summary) -> Vec<S> {
        self.weight_scale = S::weight_scale(summary);
        Vec::from_iter(rows.iter().map(|row| {
            let weight = S::fixed_weight(targets.weight_of(row), self.weight_scale);
            S::new(targets.label(row.0, self.target) as i64, weight, row.1)
        }))
    }

    fn can_keep_encoding(&self, summary: &Summary, _: usize) -> bool {
        S::keeps_precision(self.weight_scale, summary)
    }

    fn scales(&self) -> Scales {
        Scales { weight: self.weight_scale, cost: self.weight_scale }
    }

    fn summarize(&self, targets: &Targets, total: &[S::Cell], samples: &[S]) -> Option<Summary> {
        S::IS_COUNTED.then(|| {
            let mut values: Values = smallvec![0.0; 2 * self.n_classes];
            let (weights, rows) = values.split_at_mut(self.n_classes);
            weights.iter_mut().zip(total).for_each(|(weight, &count)| *weight = count.into() as f64);
            if S::IS_WEIGHTED {
                // Integers, since each addition to a float would wait for the last.
                let mut counts: SmallVec<[u32; 32]> = smallvec![0; self.n_classes];
                let slots = counts.as_mut_slice();
                samples.iter().for_each(|sample| slots[sample.label() as usize] += 1);
                rows.iter_mut().zip(&counts).for_each(|(rows, &count)| *rows = count.into());
            } else {
                rows.copy_from_slice(weights);
            }
            Summary::of_classes(values, samples.len() as f64, targets)
        })
    }

    #[inline]
    fn width(&self) -> usize {
        self.n_classes + usize::from(S::COUNTS_ROWS_APART)
    }

    #[inline]
    fn count(&self, cells: &mut [S::Cell], sample: S, sign: i64) {
        cells[sample.label() as usize] += Cell::narrow(sign * sample.weight());
        if S::COUNTS_ROWS_APART {
            cells[self.n_classes] += Cell::narrow(sign * sample.rows());
        }
    }

    #[inline]
    fn size(&self, cells: &[S::Cell]) -> Size {
        let weight = self.weights(cells).iter().map(|&cell| cell.into()).sum();
        Size { rows: if S::COUNTS_ROWS_APART { cells[self.n_classes].into() } else { weight }, weight }
    }

    fn score(&self, cells: &[S::Cell]) -> f64 {
        self.score_from(self.sum_of_terms(self.weights(cells)), self.size(cells).weight)
    }

    fn append_prediction(&self, cells: &[S::Cell], prediction: &mut Predictions) {
        let weight = self.size(cells).weight as f64;
        prediction.extend(self.weights(cells).iter().map(|&cell| cell.into() as f64 / weight));
    }

    #[inline(always)]
    fn quadratic(&self) -> Option<Quadratic> {
        (!self.is_entropy).then_some(Quadratic::Classes(self.n_classes))
    }

    #[inline(always)]
    fn sweep<'a>(&'a self, first: &'a mut [S::Cell], total: &'a [S::Cell]) -> ClassSweep<'a, S> {
        let (size, total_weight) = (self.size(first), self.size(total).weight);
        let total = self.weights(total);
        let total_terms = self.sum_of_terms(total);
        let mut sweep = ClassSweep {
            criterion: self,
            first: &mut first[..self.n_classes],
            total,
            size,
            total_weight,
            total_score: self.score_from(total_terms, total_weight),
            slack: self.drift * total_terms,
            terms: [0.0; 2],
            best_so_far: 0.0,
        };
        sweep.reset_terms(if size.weight == 0 { [0.0, total_terms] } else { sweep.exact_terms() });
        sweep
    }
}

pub struct ClassSweep<'a, S: Sample> {
    criterion: &'a Classes<'a, S>,
    first: &'a mut [S::Cell],
    total: &'a [S::Cell],
    size: Size,
    total_weight: i64,
    total_score: f64,
    slack: f64,
    /// Running sums of each branch's terms, so that a row costs the same with any number of classes.
    /// They start `slack` too high, and so never fall below the exact sums.
    terms: [f64; 2],
    best_so_far: f64,
}

impl<S: Sample> ClassSweep<'_, S> {
    #[inline(always)]
    fn exact_terms(&self) -> [f64; 2] {
        let branches =
            self.first.iter().zip(self.total).map(|(&first, &total)| [first.into(), (total - first).into()]);
        if self.criterion.is_entropy || !S::IS_COUNTED {
            let term = |weight| self.criterion.term(weight);
            return branches
                .fold([0.0; 2], |sums, weights| [sums[0] + term(weights[0]), sums[1] + term(weights[1])]);
        }
        // Squared counts fit an integer, and integer additions have less latency than floating-point ones.
        let square = |count: i64| u64::from(count as u32).pow(2);
        let sums =
            branches.fold([0; 2], |sums, counts| [sums[0] + square(counts[0]), sums[1] + square(counts[1])]);
        [sums[0] as i64 as f64, sums[1] as i64 as f64]
    }

    #[inline(always)]
    fn reset_terms(&mut self, exact: [f64; 2]) {
        self.terms = exact.map(|terms| terms + self.slack);
    }
}

impl<S: Sample> Sweep<Classes<'_, S>> for ClassSweep<'_, S> {
    #[inline(always)]
    fn push(&mut self, sample: S) {
        let (class, weight) = (sample.label() as usize, sample.weight());
        let first: i64 = self.first[class].into();
        let second = self.total[class].into() - first;
        self.first[class] += Cell::narrow(weight);
        self.size += sample.size();
        if self.criterion.is_entropy {
            let terms = &self.criterion.terms;
            self.terms[0] += terms.of(first + weight) - terms.of(first);
            self.terms[1] += terms.of(second - weight) - terms.of(second);
        } else {
            self.terms[0] += weight as f64 * (2 * first + weight) as f64;
            self.terms[1] -= weight as f64 * (2 * second - weight) as f64;
        }
    }

    #[inline(always)]
    fn push_bin(&mut self, bin: &[S::Cell]) {
        add(self.first, bin);
        self.size += self.criterion.size(bin);
        self.reset_terms(self.exact_terms());
    }

    /// Weight × impurity never falls as a branch gains rows, so no cut beats giving these rows to neither.
    #[inline(always)]
    fn skip(&mut self, samples: impl Iterator<Item = S> + Clone) -> bool {
        if self.first.len() > MAX_SKIPPING_CLASSES || self.size.weight == 0 {
            return false;
        }
        let mut size = self.size;
        for sample in samples.clone() {
            self.first[sample.label() as usize] += Cell::narrow(sample.weight());
            size += sample.size();
        }
        let (criterion, terms) = (self.criterion, self.exact_terms());
        let left_out = if criterion.is_entropy { 0 } else { size.weight - self.size.weight };
        let first = criterion.score_from(self.terms[0], self.size.weight);
        let second = criterion.score_from(terms[1] + self.slack, self.total_weight - size.weight);
        if first + second + (left_out as f64) < self.best_so_far {
            self.size = size;
            self.reset_terms(terms);
            return true;
        }
        samples.for_each(|sample| self.first[sample.label() as usize] -= Cell::narrow(sample.weight()));
        false
    }

    #[inline(always)]
    fn first_size(&self) -> Size {
        self.size
    }

    #[inline(always)]
    fn decrease(&mut self) -> f64 {
        let [first, second] = self.exact_terms();
        let first = self.criterion.score_from(first, self.size.weight);
        first + self.criterion.score_from(second, self.total_weight - self.size.weight) - self.total_score
    }

    #[inline(always)]
    fn set_best_so_far(&mut self, best_so_far: f64) {
        self.best_so_far = best_so_far + self.total_score;
    }

    #[inline(always)]
    fn may_pass(&self) -> bool {
        let (first, second) = (self.size.weight, self.total_weight - self.size.weight);
        if self.criterion.is_entropy {
            let terms = &self.criterion.terms;
            self.terms[0] + self.terms[1] - terms.of(first) - terms.of(second) >= self.best_so_far
        } else {
            let (first, second) = (first as f64, second as f64);
            self.terms[0] * second + self.terms[1] * first >= self.best_so_far * first * second
        }
    }
}
