//! Second-order boosting: the fall in a quadratic estimate of the loss.

use std::sync::Mutex;

use bytemuck::{Pod, Zeroable};
use smallvec::smallvec;

use super::{Criterion, Sample, Scales, Size, Sweep};
use crate::rows::Rows;
use crate::targets::{Spread, Summary, Targets};
use crate::tree::Stats;

/// A row's negative gradient as its label, and its hessian as its weight, both already weighted.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Gradient {
    descent: i32,
    hessian: i32,
}

impl Sample for Gradient {
    type Cell = i64;
    const IS_WEIGHTED: bool = true;
    const ROW: i64 = 1;

    fn new(label: i64, weight: i64, _: f64) -> Self {
        Self { descent: label as i32, hessian: weight as i32 }
    }

    fn label(self) -> i64 {
        self.descent.into()
    }

    fn weight(self) -> i64 {
        self.hessian.into()
    }

    fn rows(self) -> i64 {
        1
    }
}

/// The cells are the descent, the hessian and the rows.
#[derive(Clone)]
pub struct Gradients<'g> {
    /// For every row of the table.
    pub samples: &'g [Gradient],
    pub descent_scale: f64,
    pub hessian_scale: f64,
    /// The L2 penalty, scaled as hessians are.
    pub penalty: f64,
    /// Gathers sets of rows that no split parts.
    pub released: &'g Mutex<Vec<Vec<u32>>>,
}

impl Gradients<'_> {
    /// The hessian added to each level when levels are put in order, which pulls rare ones towards 0.
    pub const LEVEL_SMOOTHING: f64 = 10.0;

    /// The Newton step.
    fn step(&self, descent: i64, hessian: i64, penalty: f64) -> f64 {
        descent as f64 / (hessian as f64 + penalty) * (self.hessian_scale / self.descent_scale)
    }

    fn summary(&self, total: &[i64]) -> Summary {
        let step = self.step(total[0], total[1], self.penalty);
        // The impurity only sets the width of a tie.
        let stats = Stats {
            rows: total[2] as f64,
            weight: total[1] as f64 / self.hessian_scale,
            impurity: step * step,
        };
        let spreads = smallvec![Spread { centre: step, deviation: step.abs() }];
        Summary { stats, values: smallvec![step], is_pure: false, spreads }
    }
}

impl Criterion for Gradients<'_> {
    type Sample = Gradient;
    type Sweep<'a>
        = GradientSweep<'a>
    where
        Self: 'a;

    const IS_NARROW: bool = true;
    const IS_BOOSTING: bool = true;

    fn encode(&mut self, _: &Targets, rows: &Rows, _: &Summary) -> Vec<Gradient> {
        rows.ids.iter().map(|&id| self.samples[id as usize]).collect()
    }

    fn suits(&self, _: &Summary, _: usize) -> bool {
        true
    }

    fn scales(&self) -> Scales {
        let cost = (self.descent_scale / self.hessian_scale * self.descent_scale).min(f64::MAX);
        Scales { weight: self.hessian_scale, cost }
    }

    fn summarize(&self, _: &Targets, total: &[i64], _: &[Gradient]) -> Option<Summary> {
        Some(self.summary(total))
    }

    fn summarize_rows(&self, _: &Targets, rows: &Rows) -> Summary {
        self.summary(&self.total(rows.ids.iter().map(|&id| self.samples[id as usize])))
    }

    fn release(&self, rows: &mut Rows) {
        if !rows.is_empty()
            && let Ok(mut released) = self.released.lock()
        {
            released.push(std::mem::take(&mut rows.ids));
        }
    }

    #[inline]
    fn width(&self) -> usize {
        3
    }

    #[inline]
    fn count(&self, cells: &mut [i64], sample: Gradient, sign: i64) {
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
        (cells[0] as f64).powi(2) / (cells[1] as f64 + self.penalty)
    }

    fn profile(&self, cells: &[i64], profile: &mut Vec<f64>) {
        profile.push(self.step(cells[0], cells[1], Self::LEVEL_SMOOTHING * self.hessian_scale));
    }

    #[inline]
    fn sweep<'a>(&'a self, first: &'a mut [i64], total: &'a [i64]) -> GradientSweep<'a> {
        let (descent, size, total_score) = (first[0], self.size(first), self.score(total));
        GradientSweep { criterion: self, descent, size, total: (total[0], total[1]), total_score, bar: 0.0 }
    }
}

pub struct GradientSweep<'a> {
    criterion: &'a Gradients<'a>,
    descent: i64,
    size: Size,
    total: (i64, i64),
    total_score: f64,
    bar: f64,
}

impl GradientSweep<'_> {
    #[inline(always)]
    fn branches(&self) -> [(i64, i64); 2] {
        [(self.descent, self.size.weight), (self.total.0 - self.descent, self.total.1 - self.size.weight)]
    }

    /// The sum of the branches' scores, as a numerator and a denominator.
    #[inline(always)]
    fn scores(&self) -> (f64, f64) {
        let penalty = self.criterion.penalty;
        let [first, second] = self.branches().map(|it| ((it.0 as f64).powi(2), it.1 as f64 + penalty));
        (first.0 * second.1 + second.0 * first.1, first.1 * second.1)
    }
}

impl Sweep<Gradients<'_>> for GradientSweep<'_> {
    #[inline(always)]
    fn push(&mut self, sample: Gradient) {
        self.descent += sample.label();
        self.size += sample.size();
    }

    #[inline(always)]
    fn push_bin(&mut self, bin: &[i64]) {
        self.descent += bin[0];
        self.size += self.criterion.size(bin);
    }

    #[inline(always)]
    fn first_size(&self) -> Size {
        self.size
    }

    #[inline(always)]
    fn fall(&mut self) -> f64 {
        let (numerator, denominator) = self.scores();
        numerator / denominator - self.total_score
    }

    #[inline(always)]
    fn set_bar(&mut self, bar: f64) {
        self.bar = bar + self.total_score;
    }

    #[inline(always)]
    fn may_pass(&self) -> bool {
        let (numerator, denominator) = self.scores();
        numerator >= self.bar * denominator
    }

    #[inline(always)]
    fn predictions(&self) -> Option<[f64; 2]> {
        Some(
            self.branches()
                .map(|(descent, hessian)| self.criterion.step(descent, hessian, self.criterion.penalty)),
        )
    }
}
