//! Criteria: statistics that add and subtract, and the score that they give a split.
//!
//! Statistics are integers. Sums are then exact in any order, so a histogram, a sorted scan and a parent
//! less one child all agree to the bit, on any number of threads.

mod classes;
mod encoding;
mod scalar;

use std::ops::{AddAssign, Sub, SubAssign};

use smallvec::SmallVec;

pub use classes::Classes;
pub use encoding::{Encoding, Plain, Sample, Weighted};
pub use scalar::Scalar;

use crate::params::Impurity;

/// One number of a statistic.
pub trait Cell:
    Copy + Default + Send + Sync + AddAssign + SubAssign + Sub<Output = Self> + Into<i64>
{
    /// `value` must fit.
    fn narrow(value: i64) -> Self;
}

impl Cell for i32 {
    fn narrow(value: i64) -> Self {
        value as i32
    }
}

impl Cell for i64 {
    fn narrow(value: i64) -> Self {
        value
    }
}

pub type CellOf<C> = <<C as Criterion>::Sample as Sample>::Cell;

/// The statistic of one set of rows.
pub type Cells<C> = SmallVec<[CellOf<C>; 4]>;

/// How much a set of rows amounts to. One whole row is `Sample::ROW` rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub rows: i64,
    pub weight: i64,
}

impl Size {
    pub fn covers(self, least: Size) -> bool {
        self.rows >= least.rows && self.weight >= least.weight
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self { rows: self.rows - part.rows, weight: self.weight - part.weight }
    }
}

pub trait Criterion: Sync + Sized {
    type Sample: Sample;
    type Sweep<'a>: Sweep<Self>
    where
        Self: 'a;

    /// Whether a sample's label is summed, already multiplied by its weight, rather than naming a cell.
    const SUMS_LABELS: bool;

    /// The cells in one statistic.
    fn width(&self) -> usize;
    /// Adds `sample` once, or takes it away if `sign` is -1.
    fn count(&self, cells: &mut [CellOf<Self>], sample: Self::Sample, sign: i64);
    fn size(&self, cells: &[CellOf<Self>]) -> Size;
    /// A split's fall in weight × impurity is its branches' scores less the whole's. `cells` is not empty.
    fn score(&self, cells: &[CellOf<Self>]) -> f64;
    /// The cells whose ratios to the weight make the mean target: one for a number or for two classes.
    fn target_cells<'a>(&self, cells: &'a [CellOf<Self>]) -> &'a [CellOf<Self>];
    /// A sweep over the rows of `total`, those of `first` being in the first branch already.
    fn sweep<'a>(&'a self, first: &'a mut [CellOf<Self>], total: &'a [CellOf<Self>]) -> Self::Sweep<'a>;

    fn zero(&self) -> Cells<Self> {
        SmallVec::from_elem(Default::default(), self.width())
    }

    fn total(&self, samples: impl IntoIterator<Item = Self::Sample>) -> Cells<Self> {
        let mut total = self.zero();
        let cells = total.as_mut_slice();
        samples.into_iter().for_each(|sample| self.count(cells, sample, 1));
        total
    }
}

/// Moves rows, in order, from the second branch of a split to the first.
pub trait Sweep<C: Criterion> {
    fn push(&mut self, sample: C::Sample);
    fn push_bin(&mut self, bin: &[CellOf<C>]);
    fn first_size(&self) -> Size;
    /// The fall in weight × impurity. Neither branch may be empty.
    fn fall(&self) -> f64;
    /// Sets the fall that `may_pass` compares with.
    fn set_bar(&mut self, bar: f64);
    /// A test without divisions or branches that holds whenever `fall` is above the bar.
    fn may_pass(&self) -> bool;
}

#[inline]
pub fn add<T: Cell>(cells: &mut [T], more: &[T]) {
    cells.iter_mut().zip(more).for_each(|(cell, &more)| *cell += more);
}

#[inline]
pub fn subtract<T: Cell>(cells: &mut [T], part: &[T]) {
    cells.iter_mut().zip(part).for_each(|(cell, &part)| *cell -= part);
}

/// `x·log2(x)`, of which entropies are made, with small counts looked up.
struct EntropyTerms(Vec<f64>);

impl EntropyTerms {
    const MAX_TABLE_LEN: usize = 1 << 20;

    fn new<S: Sample>(impurity: Impurity, n_rows: usize) -> Self {
        let has_counts = impurity == Impurity::Entropy && !S::IS_WEIGHTED;
        let len = if has_counts { (n_rows + 1).min(Self::MAX_TABLE_LEN) } else { 1 };
        Self((0..len as i64).map(Self::compute).collect())
    }

    fn compute(x: i64) -> f64 {
        if x == 0 { 0.0 } else { x as f64 * (x as f64).log2() }
    }

    #[inline]
    fn of(&self, x: i64) -> f64 {
        self.0.get(x as usize).copied().unwrap_or_else(|| Self::compute(x))
    }
}
