//! A row's label and weight in fixed point.

use bytemuck::{Pod, Zeroable};

use super::{Cell, Size};
use crate::data::targets::Summary;
use crate::util::numeric::{exponent, power_of_two};

/// A node's weights, and its weighted labels, add up to about this power of two.
const TOTAL_BITS: i32 = 60;
/// Below this total, rounding each row could reach the tie tolerance.
pub const LEAST_TOTAL: f64 = (1u64 << 50) as f64;

/// What a criterion knows of one row.
pub trait Sample: Pod + Default + Send + Sync {
    type Cell: Cell;
    /// Whether rows differ in weight.
    const IS_WEIGHTED: bool;
    /// Whether a statistic has a cell for the rows. Without one, the weight stands in for them.
    const COUNTS_ROWS_APART: bool = Self::IS_WEIGHTED;
    /// Whether weights are integer counts, which need no scaling.
    const IS_COUNTED: bool = !Self::IS_WEIGHTED;
    /// Whether it is a gradient and a hessian of 32 bits each, which `count_gradients` counts faster.
    const IS_GRADIENT_PAIR: bool = false;
    /// The least that `rows` gives for a whole row.
    const ROW: i64;

    fn new(label: i64, weight: i64, fraction: f64) -> Self;
    fn label(self) -> i64;
    fn weight(self) -> i64;
    fn rows(self) -> i64;

    #[inline]
    fn size(self) -> Size {
        Size { rows: self.rows(), weight: self.weight() }
    }

    /// The integer weight for each unit of weight, at a node with this summary.
    fn weight_scale(summary: &Summary) -> f64 {
        if Self::IS_COUNTED { 1.0 } else { scale_for(summary.stats.weight) }
    }

    /// Whether that scale leaves enough bits to a descendant.
    fn keeps_precision(scale: f64, summary: &Summary) -> bool {
        Self::IS_COUNTED || summary.stats.weight * scale >= LEAST_TOTAL
    }

    /// Never 0, so that no row vanishes.
    #[inline]
    fn fixed_weight(weight: f64, scale: f64) -> i64 {
        if Self::IS_WEIGHTED { round(weight * scale).max(1) } else { 1 }
    }
}

/// A whole row of weight 1. The narrower the label, the more rows stay in the cache.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct UnitRow<L>(L);

macro_rules! impl_unit_row {
    ($label:ty, $cell:ty) => {
        impl Sample for UnitRow<$label> {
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
impl_unit_row!(u8, i32);
impl_unit_row!(u32, i32);
impl_unit_row!(i64, i64);

/// A row of a bootstrap sample: its class, and how many times it was drawn.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Bootstrap {
    label: u32,
    count: u32,
}

impl Sample for Bootstrap {
    type Cell = i32;
    const IS_WEIGHTED: bool = true;
    const IS_COUNTED: bool = true;
    const ROW: i64 = 1;

    fn new(label: i64, weight: i64, _: f64) -> Self {
        Self { label: label as u32, count: weight as u32 }
    }

    fn label(self) -> i64 {
        self.label.into()
    }

    fn weight(self) -> i64 {
        self.count.into()
    }

    fn rows(self) -> i64 {
        1
    }
}

/// A whole row of any weight, for `min_samples_leaf` = 1. Any positive weight then implies enough rows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct WeightedRow {
    label: i64,
    weight: i64,
}

impl Sample for WeightedRow {
    type Cell = i64;
    const IS_WEIGHTED: bool = true;
    const COUNTS_ROWS_APART: bool = false;
    const ROW: i64 = 1;

    fn new(label: i64, weight: i64, _: f64) -> Self {
        Self { label, weight }
    }

    fn label(self) -> i64 {
        self.label
    }

    fn weight(self) -> i64 {
        self.weight
    }

    fn rows(self) -> i64 {
        self.weight
    }
}

/// A row of any weight, or the fraction of one that `MissingPolicy::Fractional` sends down a branch.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct FractionalRow {
    label: i64,
    weight: i64,
    rows: u32,
}

impl FractionalRow {
    pub fn with_label(self, label: i64) -> Self {
        Self { label, ..self }
    }
}

impl Sample for FractionalRow {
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

/// The power of two that scales `total` to about `2^TOTAL_BITS`.
pub fn scale_for(total: f64) -> f64 {
    power_of_two(TOTAL_BITS - exponent(total))
}

/// `f64::round` is a library call on the baseline x86-64.
#[inline]
pub fn round(value: f64) -> i64 {
    (value + 0.5f64.copysign(value)) as i64
}
