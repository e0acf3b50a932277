//! A row's label and weight as integers.

use super::{Cell, Criterion};
use crate::numeric::{exponent, power_of_two};
use crate::rows::Rows;
use crate::targets::{Labels, Summary, Targets};

/// What a criterion knows of one row.
pub trait Sample: Copy + Default + Send + Sync {
    type Cell: Cell;
    const IS_WEIGHTED: bool;
    /// One whole row, as `rows` counts.
    const ROW: i64;

    fn new(label: i64, weight: i64, fraction: f64) -> Self;
    fn label(self) -> i64;
    fn weight(self) -> i64;
    fn rows(self) -> i64;
}

/// A whole row of weight 1. The narrower the label, the more rows stay in the cache.
#[derive(Clone, Copy, Default)]
pub struct Plain<L>(L);

macro_rules! impl_plain {
    ($label:ty, $cell:ty) => {
        impl Sample for Plain<$label> {
            type Cell = $cell;
            const IS_WEIGHTED: bool = false;
            const ROW: i64 = 1;

            fn new(label: i64, _: i64, _: f64) -> Self {
                Self(label as $label)
            }

            fn label(self) -> i64 {
                self.0.into()
            }

            fn weight(self) -> i64 {
                1
            }

            fn rows(self) -> i64 {
                1
            }
        }
    };
}
impl_plain!(u8, i32);
impl_plain!(u32, i32);
impl_plain!(i64, i64);

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Weighted {
    label: i64,
    weight: i64,
    rows: u32,
}

impl Sample for Weighted {
    type Cell = i64;
    const IS_WEIGHTED: bool = true;
    const ROW: i64 = 1 << 31;

    fn new(label: i64, weight: i64, fraction: f64) -> Self {
        Self { label, weight, rows: (fraction * Self::ROW as f64 + 0.5) as u32 }
    }

    fn label(self) -> i64 {
        self.label
    }

    fn weight(self) -> i64 {
        self.weight
    }

    fn rows(self) -> i64 {
        self.rows.into()
    }
}

/// The fixed-point scales of a node's samples. Descendants keep them until too few bits are left.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// Integer weight for each unit of weight.
    pub weight_scale: f64,
    /// Integer weight × impurity for each unit of it.
    pub cost_scale: f64,
    /// Numeric labels are held as `weight × (label - centre) × label_scale`.
    centre: f64,
    label_scale: f64,
}

/// A node's weights, and its weighted labels, add up to about this power of two.
const TOTAL_BITS: i32 = 60;
/// Below this total, rounding each row could reach the width of a tie.
const LEAST_TOTAL: f64 = (1u64 << 50) as f64;
/// Scores lose the square of this many deviations between the mean and the centre, times the epsilon.
const MAX_DRIFT: f64 = 8.0;

impl Encoding {
    pub fn new<S: Sample>(targets: &Targets, rows: &Rows, summary: &Summary) -> Self {
        let scale_for = |total: f64| power_of_two(TOTAL_BITS - exponent(total));
        let weight_scale = if S::IS_WEIGHTED { scale_for(summary.stats.weight) } else { 1.0 };
        let centre = summary.centre;
        let Labels::Numbers(numbers) = &targets.labels else {
            return Self { weight_scale, cost_scale: weight_scale, centre, label_scale: 0.0 };
        };
        let deviations =
            rows.iter().map(|row| targets.weight_of(row) * (numbers[row.0 as usize] - centre).abs());
        let label_scale = scale_for(deviations.sum());
        let cost_scale = (label_scale / weight_scale * label_scale).min(f64::MAX);
        Self { weight_scale, cost_scale, centre, label_scale }
    }

    /// Whether a descendant with this summary can keep its samples.
    pub fn suits<S: Sample>(&self, summary: &Summary) -> bool {
        let (weight, deviation) = (summary.stats.weight, summary.stats.impurity.sqrt());
        let weights_suit = !S::IS_WEIGHTED || weight * self.weight_scale >= LEAST_TOTAL;
        let labels_suit = self.label_scale == 0.0
            || weight * deviation * self.label_scale >= LEAST_TOTAL
                && (summary.centre - self.centre).abs() <= MAX_DRIFT * deviation;
        weights_suit && labels_suit
    }

    pub fn samples<C: Criterion>(&self, targets: &Targets, rows: &Rows) -> Vec<C::Sample> {
        let weight_of = |row| if C::Sample::IS_WEIGHTED { targets.weight_of(row) } else { 1.0 };
        let fixed =
            |weight: f64| if C::Sample::IS_WEIGHTED { round(weight * self.weight_scale).max(1) } else { 1 };
        match &targets.labels {
            Labels::Classes { codes, .. } => Vec::from_iter(rows.iter().map(|row| {
                let (code, weight) = (i64::from(codes[row.0 as usize]), fixed(weight_of(row)));
                C::Sample::new(if C::SUMS_LABELS { code * weight } else { code }, weight, row.1)
            })),
            Labels::Numbers(numbers) => Vec::from_iter(rows.iter().map(|row| {
                let label = weight_of(row) * (numbers[row.0 as usize] - self.centre) * self.label_scale;
                C::Sample::new(round(label), fixed(weight_of(row)), row.1)
            })),
        }
    }
}

/// `f64::round` is a library call on the baseline x86-64.
#[inline]
fn round(value: f64) -> i64 {
    (value + 0.5f64.copysign(value)) as i64
}
