//! Second-order boosting: the decrease in a quadratic estimate of the loss.

use bytemuck::{Pod, Zeroable};
use smallvec::smallvec;

use super::{Cell, Criterion, Predictions, Quadratic, Response, Sample, Scales, Size, Sweep};
use crate::data::rows::Rows;
use crate::data::targets::{Location, Summary, Targets};
use crate::model::tree::{Stats, Task, Units};
use crate::util::simd::larger;

/// A row's negative gradient as its label, and its hessian as its weight, both already weighted.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Gradient<T>([T; 2]);

impl<T: Cell + Pod> Sample for Gradient<T> {
    type Cell = i64;
    const IS_WEIGHTED: bool = true;
    const IS_GRADIENT_PAIR: bool = size_of::<T>() == 4;
    const ROW: i64 = 1;

    fn new(label: i64, weight: i64, _: f64) -> Self {
        Self([T::narrow(label), T::narrow(weight)])
    }

    fn label(self) -> i64 {
        self.0[0].into()
    }

    fn weight(self) -> i64 {
        self.0[1].into()
    }

    fn rows(self) -> i64 {
        1
    }
}

/// How a node's sums of negative gradients and hessians give its Newton step. All values are encoded.
#[derive(Clone, Copy)]
pub struct StepRule {
    /// The L2 penalty.
    pub penalty: f64,
    pub min_curvature: f64,
    pub max_step: f64,
}

impl StepRule {
    #[inline(always)]
    fn curvature(&self, hessian: f64) -> f64 {
        larger(hessian + self.penalty, self.min_curvature)
    }

    #[inline(always)]
    fn step(&self, neg_gradient: i64, hessian: i64) -> f64 {
        (neg_gradient as f64 / self.curvature(hessian as f64)).clamp(-self.max_step, self.max_step)
    }

    /// Twice the decrease in loss that the step is estimated to bring.
    #[inline(always)]
    pub fn score(&self, neg_gradient: f64, hessian: f64) -> f64 {
        let (neg_gradient, curvature) = (neg_gradient.abs(), self.curvature(hessian));
        match neg_gradient > self.max_step * curvature {
            true => self.max_step * (2.0 * neg_gradient - self.max_step * curvature),
            false => neg_gradient * neg_gradient / curvature,
        }
    }

    /// Whether the scores of two branches may add up to `score`.
    #[inline(always)]
    pub fn may_reach(&self, neg_gradients: [f64; 2], hessians: [f64; 2], score: f64) -> bool {
        // Ignores `max_step`, which can only lower a score, and cross-multiplies to avoid dividing.
        let (first, second) = (self.curvature(hessians[0]), self.curvature(hessians[1]));
        neg_gradients[0].powi(2) * second + neg_gradients[1].powi(2) * first >= score * (first * second)
    }
}

/// The cells are the sum of negative gradients, the sum of hessians and the row count.
#[derive(Clone)]
pub struct Gradients<'g, S> {
    /// For every row of the table.
    pub samples: &'g [S],
    pub gradient_scale: f64,
    pub hessian_scale: f64,
    pub rule: StepRule,
    /// A typical row's weight, scaled as hessians are.
    pub row_weight: f64,
}

/// The weight, in typical rows, added to each level's hessian when levels are put in order. It pulls rare
/// ones towards 0.
const LEVEL_SMOOTHING: f64 = 10.0;

/// The sums of gradient², gradient × hessian and hessian², from which `dispersion` follows for any step.
pub fn second_moments<S: Sample>(samples: &[S]) -> [i128; 3] {
    samples.iter().fold([0; 3], |sums, sample| {
        let (gradient, hessian) = (i128::from(sample.label()), i128::from(sample.weight()));
        [sums[0] + gradient * gradient, sums[1] + gradient * hessian, sums[2] + hessian * hessian]
    })
}

impl<'g, S> Gradients<'g, S> {
    /// For histograms, which need neither scales nor a rule.
    pub fn for_counting(samples: &'g [S]) -> Self {
        let rule = StepRule { penalty: 0.0, min_curvature: 0.0, max_step: f64::INFINITY };
        Self { samples, gradient_scale: 1.0, hessian_scale: 1.0, rule, row_weight: 1.0 }
    }

    fn step(&self, neg_gradient: i64, hessian: i64) -> f64 {
        self.rule.step(neg_gradient, hessian) * (self.hessian_scale / self.gradient_scale)
    }

    fn summary(&self, total: &[i64]) -> Summary {
        let (step, weight) = (self.step(total[0], total[1]), total[1] as f64 / self.hessian_scale);
        // Weight × impurity holds the score, which sets the tie tolerance and gives a finished tree's gains.
        let scale = self.hessian_scale / self.gradient_scale;
        let impurity = self.rule.score(total[0] as f64, total[1] as f64) / total[1] as f64 * scale * scale;
        let stats = Stats { rows: total[2] as f64, weight, impurity };
        let locations = smallvec![Location { centre: step, deviation: step.abs() }];
        Summary { stats, values: smallvec![step], is_pure: false, locations }
    }
}

impl<S: Sample<Cell = i64>> Response for Gradients<'_, S> {
    fn task(&self) -> Task {
        Task::NUMBER
    }

    fn units(&self) -> Units {
        Units::default()
    }

    fn summarize(&self, rows: &Rows) -> Summary {
        self.summary(&self.total(rows.ids.iter().map(|&id| self.samples[id as usize])))
    }

    fn weight_of(&self, (id, fraction): (u32, f64)) -> f64 {
        self.samples[id as usize].weight() as f64 / self.hessian_scale * fraction
    }

    fn targets(&self) -> Option<&Targets<'_>> {
        None
    }

    fn of_rows(&self, _: &[u32]) -> Option<Self> {
        None
    }
}

impl<S: Sample<Cell = i64>> Criterion for Gradients<'_, S> {
    type Response = Self;
    type Sample = S;
    type Sweep<'a>
        = GradientSweep<'a, S>
    where
        Self: 'a;

    const IS_NARROW: bool = true;

    fn encode(&mut self, _: &Self, rows: &Rows, _: &Summary) -> Vec<S> {
        rows.ids.iter().map(|&id| self.samples[id as usize]).collect()
    }

    fn can_keep_encoding(&self, _: &Summary, _: usize) -> bool {
        true
    }

    fn scales(&self) -> Scales {
        let cost = (self.gradient_scale / self.hessian_scale * self.gradient_scale).min(f64::MAX);
        Scales { weight: self.hessian_scale, cost }
    }

    fn summarize(&self, _: &Self, total: &[i64], _: &[S]) -> Option<Summary> {
        Some(self.summary(total))
    }

    /// A node's own score sets no bound on those of its branches.
    fn max_decrease(&self, _: &Stats) -> f64 {
        f64::INFINITY
    }

    fn dispersion(&self, total: &[i64], samples: &[S]) -> f64 {
        // `f32` is precise enough over a short chunk, and twice as fast.
        let step = (total[0] as f64 / total[1] as f64) as f32;
        let square = |sample: &S| (sample.label() as f32 - step * sample.weight() as f32).powi(2);
        let sum_of_run = |run: &[S]| {
            let ((blocks, rest), mut sums) = (run.as_chunks::<8>(), [0.0; 8]);
            for block in blocks {
                sums.iter_mut().zip(block).for_each(|(sum, sample)| *sum += square(sample));
            }
            f64::from(sums.into_iter().chain(rest.iter().map(square)).sum::<f32>())
        };
        samples.chunks(1 << 12).map(sum_of_run).sum::<f64>() / total[1] as f64
    }

    #[inline]
    fn width(&self) -> usize {
        3
    }

    #[inline]
    fn count(&self, cells: &mut [i64], sample: S, sign: i64) {
        let cells = &mut cells[..3];
        cells[0] += sign * sample.label();
        cells[1] += sign * sample.weight();
        cells[2] += sign;
    }

    #[inline]
    fn size(&self, cells: &[i64]) -> Size {
        Size { rows: cells[2], weight: cells[1] }
    }

    fn score(&self, cells: &[i64]) -> f64 {
        self.rule.score(cells[0] as f64, cells[1] as f64)
    }

    #[inline(always)]
    fn quadratic(&self) -> Option<Quadratic> {
        Some(Quadratic::Newton(self.rule))
    }

    fn append_prediction(&self, cells: &[i64], prediction: &mut Predictions) {
        prediction.push(cells[0] as f64 / (cells[1] as f64 + LEVEL_SMOOTHING * self.row_weight));
    }

    #[inline]
    fn sweep<'a>(&'a self, first: &'a mut [i64], total: &'a [i64]) -> GradientSweep<'a, S> {
        let (neg_gradient, size, total_score) = (first[0], self.size(first), self.score(total));
        GradientSweep {
            criterion: self,
            neg_gradient,
            size,
            total: (total[0], total[1]),
            total_score,
            best_so_far: 0.0,
        }
    }
}

pub struct GradientSweep<'a, S> {
    criterion: &'a Gradients<'a, S>,
    neg_gradient: i64,
    size: Size,
    total: (i64, i64),
    total_score: f64,
    best_so_far: f64,
}

impl<S> GradientSweep<'_, S> {
    #[inline(always)]
    fn branches(&self) -> [(i64, i64); 2] {
        [
            (self.neg_gradient, self.size.weight),
            (self.total.0 - self.neg_gradient, self.total.1 - self.size.weight),
        ]
    }
}

impl<S: Sample<Cell = i64>> Sweep<Gradients<'_, S>> for GradientSweep<'_, S> {
    #[inline(always)]
    fn push(&mut self, sample: S) {
        self.neg_gradient += sample.label();
        self.size += sample.size();
    }

    #[inline(always)]
    fn push_bin(&mut self, bin: &[i64]) {
        self.neg_gradient += bin[0];
        self.size += self.criterion.size(bin);
    }

    #[inline(always)]
    fn first_size(&self) -> Size {
        self.size
    }

    #[inline(always)]
    fn decrease(&mut self) -> f64 {
        let [first, second] = self.branches().map(|it| self.criterion.rule.score(it.0 as f64, it.1 as f64));
        first + second - self.total_score
    }

    #[inline(always)]
    fn set_best_so_far(&mut self, best_so_far: f64) {
        self.best_so_far = best_so_far + self.total_score;
    }

    #[inline(always)]
    fn may_pass(&self) -> bool {
        let branches = self.branches();
        let (neg_gradients, hessians) = (branches.map(|it| it.0 as f64), branches.map(|it| it.1 as f64));
        self.criterion.rule.may_reach(neg_gradients, hessians, self.best_so_far)
    }

    #[inline(always)]
    fn predictions(&self) -> Option<[f64; 2]> {
        Some(self.branches().map(|(neg_gradient, hessian)| self.criterion.step(neg_gradient, hessian)))
    }
}
