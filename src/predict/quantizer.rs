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
    /// Each feature with its thresholds in ascending order. It is repeated for each `MAX_THRESHOLDS` of them.
    numeric: Vec<(usize, Vec<f64>)>,
}

/// What a feature's splits need in order to be restated on quantized rows.
#[derive(Clone, Default)]
pub struct Coding {
    pub level_column: usize,
    /// One more than the last level that a subset names. `None` if no subset tests the feature.
    pub n_levels: Option<u16>,
    rank_column: usize,
    ranks: FxHashMap<u64, u32>,
}

impl Coding {
    /// For a threshold of one of the feature's splits, the first of its two columns and its rank there.
    pub fn rank(&self, threshold: f64) -> (usize, u16) {
        let rank = self.ranks[&fold_bits(threshold.to_bits())] as usize;
        (self.rank_column + 2 * (rank / MAX_THRESHOLDS), (rank % MAX_THRESHOLDS) as u16)
    }
}

impl Quantizer {
    /// Also gives each used feature's coding. `None` unless every split has two branches, of which missing
    /// values take one, and each feature's levels can be numbered in 16 bits.
    pub fn new(model: &Model) -> Option<(Self, FxHashMap<u32, Coding>)> {
        let mut codings = FxHashMap::<u32, Coding>::default();
        for split in model.trees().iter().flat_map(|tree| tree.splits()) {
            let coding = codings.entry(split.feature).or_default();
            match (&split.rule, &split.missing) {
                (Rule::Threshold { at, .. }, Missing::Branch(0..=1)) => {
                    coding.ranks.insert(fold_bits(at.to_bits()), 0);
                }
                (Rule::Subset(levels), Missing::Branch(0..=1)) => {
                    let n_levels = levels.last().map_or(0, |last| u64::from(last.0) + 1);
                    coding.n_levels = coding.n_levels.max(Some(n_levels.try_into().ok()?));
                }
                _ => return None,
            }
        }
        let mut in_order = Vec::from_iter(&mut codings);
        in_order.sort_unstable_by_key(|(feature, _)| **feature);
        let mut quantizer = Self::default();
        for (feature, coding) in &mut in_order {
            coding.level_column = quantizer.categorical.len();
            quantizer.categorical.extend(coding.n_levels.map(|n_levels| (**feature as usize, n_levels)));
        }
        for (&feature, coding) in in_order {
            let mut thresholds = Vec::from_iter(coding.ranks.keys().map(|&at| f64::from_bits(fold_bits(at))));
            thresholds.sort_unstable_by(f64::total_cmp);
            coding.ranks.extend(thresholds.iter().map(|at| fold_bits(at.to_bits())).zip(0..));
            coding.rank_column = quantizer.categorical.len() + 2 * quantizer.numeric.len();
            quantizer
                .numeric
                .extend(thresholds.chunks(MAX_THRESHOLDS).map(|part| (feature as usize, part.to_vec())));
        }
        Some((quantizer, codings))
    }

    /// The columns in a row. There is at least one, which leaves read.
    pub fn width(&self) -> usize {
        (self.categorical.len() + 2 * self.numeric.len()).max(1)
    }

    /// The number of levels of each categorical column.
    pub fn n_levels(&self) -> impl Iterator<Item = u16> {
        self.categorical.iter().map(|&(_, n_levels)| n_levels)
    }

    /// Calls `put` with each column and one row's code in it.
    #[inline]
    pub fn quantize_row(&self, value_of: impl Fn(usize) -> f64, mut put: impl FnMut(usize, u16)) {
        for (column, &(feature, n_levels)) in self.categorical.iter().enumerate() {
            put(column, level_code(value_of(feature), n_levels));
        }
        for ((feature, thresholds), column) in self.numeric.iter().zip((self.categorical.len()..).step_by(2))
        {
            let [[left], [right]] = rank_codes(&[value_of(*feature)], thresholds);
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
                    let [left, right] = rank_codes(values, thresholds);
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

/// For each value, the number of thresholds below it, in each of the feature's two columns.
#[inline(always)]
fn rank_codes<const N: usize>(values: &[f64; N], thresholds: &[f64]) -> [[u16; N]; 2] {
    let (mut ranks, mut n_choices) = ([0; N], thresholds.len() + 1);
    while n_choices > 1 {
        let half = n_choices / 2;
        let thresholds = &thresholds[half - 1..];
        for (rank, &value) in ranks.iter_mut().zip(values) {
            *rank = select_unpredictable(value > thresholds[*rank], *rank + half, *rank);
        }
        n_choices -= half;
    }
    let left = ranks.map(|rank| rank as u16);
    [left, std::array::from_fn(|lane| select_unpredictable(values[lane].is_nan(), u16::MAX, left[lane]))]
}
