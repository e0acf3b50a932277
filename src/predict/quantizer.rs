//! Quantization: a number becomes its rank among its feature's thresholds, and a level stays its code.

use std::hint::select_unpredictable;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::columns::{copy_column, level_index};
use super::walks::MAX_WALKS;
use crate::data::table::Table;
use crate::model::ensemble::Model;
use crate::model::rule::{Missing, Rule};
use crate::util::numeric::fold_bits;

/// The binary searches that are interleaved, so that their latencies overlap.
const LANES: usize = 8;
/// The most thresholds that 16-bit ranks tell apart.
const MAX_THRESHOLDS: usize = u16::MAX as usize;

/// A quantized row has a column for each categorical feature, and then two for each numeric one: a missing
/// number is 0 in the first, so it goes left, and `u16::MAX` in the second, so it goes right.
#[derive(Default)]
pub struct Quantizer {
    /// Each feature with its number of levels, which is also the code of a missing or unseen one.
    categorical: Vec<(usize, u16)>,
    /// Each feature with its thresholds. It is repeated for each `MAX_THRESHOLDS` of them.
    numeric: Vec<(usize, Thresholds)>,
}

/// What restates a split on quantized rows.
#[derive(Clone, Copy, Default)]
pub struct Coding {
    /// For a threshold, the first of its two columns.
    pub column: u16,
    /// A threshold's rank, or the number of levels in a subset's column.
    pub code: u16,
}

/// What the splits test of one feature. Splits that share a coding share a number.
#[derive(Default)]
struct Tested {
    /// Keyed by `fold_bits`.
    thresholds: FxHashMap<u64, u32>,
    subsets: Option<u32>,
    /// One more than the last level that a subset names.
    n_levels: u16,
}

impl Quantizer {
    /// Also gives each split's coding, tree by tree in preorder. `None` unless every split has two branches, of
    /// which missing values take one, and the columns and each feature's levels can be numbered in 16 bits.
    pub fn new(model: &Model) -> Option<(Self, Vec<Coding>)> {
        let (mut features, mut n_codings) = (FxHashMap::<u32, Tested>::default(), 0);
        let mut numbers = Vec::with_capacity(model.n_leaves());
        for split in model.trees().iter().flat_map(|tree| tree.splits()) {
            let tested = features.entry(split.feature).or_default();
            let number = match (&split.rule, &split.missing) {
                (Rule::Threshold { at, .. }, Missing::Branch(0..=1)) => {
                    *tested.thresholds.entry(fold_bits(at.to_bits())).or_insert(n_codings)
                }
                (Rule::Subset(levels), Missing::Branch(0..=1)) => {
                    let n_levels = levels.last().map_or(0, |last| u64::from(last.0) + 1);
                    tested.n_levels = tested.n_levels.max(n_levels.try_into().ok()?);
                    *tested.subsets.get_or_insert(n_codings)
                }
                _ => return None,
            };
            n_codings = n_codings.max(number + 1);
            numbers.push(number);
        }
        let mut features = Vec::from_iter(features);
        features.sort_unstable_by_key(|&(feature, _)| feature);
        let (mut quantizer, mut codings) = (Self::default(), vec![Coding::default(); n_codings as usize]);
        for (feature, tested) in &features {
            if let Some(number) = tested.subsets {
                let column = quantizer.categorical.len().try_into().ok()?;
                codings[number as usize] = Coding { column, code: tested.n_levels };
                quantizer.categorical.push((*feature as usize, tested.n_levels));
            }
        }
        for (feature, tested) in features {
            let numbered = tested.thresholds.into_iter();
            let mut numbered =
                Vec::from_iter(numbered.map(|(at, number)| (f64::from_bits(fold_bits(at)), number)));
            numbered.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            for part in numbered.chunks(MAX_THRESHOLDS) {
                let column = (quantizer.categorical.len() + 2 * quantizer.numeric.len()).try_into().ok()?;
                for (rank, &(_, number)) in part.iter().enumerate() {
                    codings[number as usize] = Coding { column, code: rank as u16 };
                }
                quantizer.numeric.push((feature as usize, Thresholds::new(part.iter().map(|it| it.0))));
            }
        }
        Some((quantizer, numbers.into_iter().map(|number| codings[number as usize]).collect()))
    }

    /// The columns in a row. There is at least one, which leaves read.
    pub fn width(&self) -> usize {
        (self.categorical.len() + 2 * self.numeric.len()).max(1)
    }

    /// The number of levels of each categorical column.
    pub fn n_levels(&self) -> impl Iterator<Item = u16> {
        self.categorical.iter().map(|&(_, n_levels)| n_levels)
    }

    /// The feature of a categorical column, and its number of levels.
    pub fn categorical(&self, column: usize) -> (usize, u16) {
        self.categorical[column]
    }

    /// The feature of a numeric column, its threshold of this rank, and whether missing values lie above it.
    pub fn threshold(&self, column: usize, rank: u16) -> (usize, f64, bool) {
        let at = column - self.categorical.len();
        let (feature, Thresholds(tree)) = &self.numeric[at / 2];
        (*feature, tree[Thresholds::position(rank.into(), tree.len())], at % 2 == 1)
    }

    /// Calls `put` with each column and one row's code in it.
    #[inline]
    pub fn quantize_row(&self, value_of: impl Fn(usize) -> f64, mut put: impl FnMut(usize, u16)) {
        for (column, &(feature, n_levels)) in self.categorical.iter().enumerate() {
            put(column, level_code(value_of(feature), n_levels));
        }
        for ((feature, thresholds), column) in self.numeric.iter().zip((self.categorical.len()..).step_by(2))
        {
            let [[left], [right]] = thresholds.codes(&[value_of(*feature)]);
            put(column, left);
            put(column + 1, right);
        }
    }

    /// Calls `put` with a column, a position in `rows`, and the codes of the rows from there on.
    #[inline]
    pub fn quantize(&self, table: &Table, rows: Range<usize>, mut put: impl FnMut(usize, usize, &[u16])) {
        let n_grouped = rows.len() / LANES * LANES;
        for first in (0..n_grouped).step_by(MAX_WALKS) {
            let values = &mut [0.0; MAX_WALKS][..MAX_WALKS.min(n_grouped - first)];
            for (column, &(feature, n_levels)) in self.categorical.iter().enumerate() {
                copy_column(table, feature, rows.start + first, values);
                for (values, at) in values.as_chunks::<LANES>().0.iter().zip((first..).step_by(LANES)) {
                    put(column, at, &values.map(|value| level_code(value, n_levels)));
                }
            }
            let columns = (self.categorical.len()..).step_by(2);
            for ((feature, thresholds), column) in self.numeric.iter().zip(columns) {
                copy_column(table, *feature, rows.start + first, values);
                for (values, at) in values.as_chunks::<LANES>().0.iter().zip((first..).step_by(LANES)) {
                    let [left, right] = thresholds.codes(values);
                    put(column, at, &left);
                    put(column + 1, at, &right);
                }
            }
        }
        for at in n_grouped..rows.len() {
            let value_of = |feature| table.value(rows.start + at, feature);
            self.quantize_row(value_of, |column, code| put(column, at, &[code]));
        }
    }
}

#[inline(always)]
fn level_code(value: f64, n_levels: u16) -> u16 {
    level_index(value, n_levels.into()) as u16
}

/// A perfect search tree in Eytzinger order: the root is at 1, and the children of `i` at `2i` and `2i + 1`.
/// The first steps of every search then share a few cache lines.
struct Thresholds(Vec<f64>);

impl Thresholds {
    fn new(ascending: impl ExactSizeIterator<Item = f64>) -> Self {
        let len = (ascending.len() + 1).next_power_of_two();
        let mut tree = vec![f64::INFINITY; len];
        ascending.enumerate().for_each(|(rank, threshold)| tree[Self::position(rank, len)] = threshold);
        Self(tree)
    }

    fn position(rank: usize, len: usize) -> usize {
        let in_order = len + 1 + rank;
        in_order >> (in_order.trailing_zeros() + 1)
    }

    /// For each value, the number of thresholds below it, in each of the feature's two columns.
    #[inline(always)]
    fn codes<const N: usize>(&self, values: &[f64; N]) -> [[u16; N]; 2] {
        let (tree, mut nodes) = (self.0.as_slice(), [1; N]);
        for _ in 0..tree.len().ilog2() {
            for (node, &value) in nodes.iter_mut().zip(values) {
                // The mask changes nothing, but spares a bounds check.
                *node = 2 * *node + usize::from(value > tree[*node & (tree.len() - 1)]);
            }
        }
        let left = nodes.map(|node| (node - tree.len()) as u16);
        [left, std::array::from_fn(|lane| select_unpredictable(values[lane].is_nan(), u16::MAX, left[lane]))]
    }
}
