//! Categorical levels one-hot encoded, sixteen to a `u16` column, so that SIMD can test a subset with ANDs.

use std::ops::Range;

use super::quantized::Codes;
use super::walks::MAX_WALKS;
use crate::model::rule::{Rule, Split};

/// A subset test reads up to one column for every sixteen levels, so this bounds its cost.
const MAX_LEVELS: u32 = 256;

/// A set of levels, as pairs of a column and a bit mask.
pub type LevelSet = Vec<(usize, u16)>;

pub struct LevelBits {
    /// The one-hot columns of each used feature.
    columns: Vec<Range<usize>>,
}

impl LevelBits {
    /// Assigns columns, from `first` on, to the features that `splits` test by subset. A split's slot is its
    /// feature's index among the used features. `None` if a level is `MAX_LEVELS` or more.
    pub fn new<'a>(
        splits: impl Iterator<Item = (usize, &'a Split)>,
        n_slots: usize,
        first: usize,
    ) -> Option<Self> {
        let mut counts = vec![0; n_slots];
        for (slot, split) in splits {
            let Rule::Subset(levels) = &split.rule else { continue };
            let last = levels.last().filter(|last| last.0 < MAX_LEVELS)?.0;
            counts[slot] = counts[slot].max(1 + last as usize / 16);
        }
        let mut end = first;
        let columns = counts.into_iter().map(|count| {
            end += count;
            end - count..end
        });
        Some(Self { columns: columns.collect() })
    }

    /// One past the last column.
    pub fn end(&self) -> usize {
        self.columns.last().map_or(0, |columns| columns.end)
    }

    /// `levels` are from one of the splits that `new` saw.
    pub fn set(&self, slot: usize, levels: impl Iterator<Item = u32>) -> LevelSet {
        let mut set = Vec::from_iter(self.columns[slot].clone().map(|column| (column, 0)));
        levels.for_each(|level| set[level as usize / 16].1 |= 1 << (level % 16));
        set.retain(|&(_, bits)| bits != 0);
        set
    }

    /// Sets one feature's bits in a zeroed block. A missing or unseen level sets no bit.
    pub fn code(&self, slot: usize, values: &[f64; MAX_WALKS], block: &mut [Codes]) {
        let columns = &mut block[self.columns[slot].clone()];
        if columns.is_empty() {
            return;
        }
        for (row, &value) in values.iter().enumerate().filter(|&(_, &value)| value > -1.0) {
            if let Some(column) = columns.get_mut(value as usize / 16) {
                column[row] = 1 << (value as usize % 16);
            }
        }
    }
}

/// Nonzero for the rows of the block whose level is in the set.
#[inline(always)]
pub fn members(set: &LevelSet, block: &[Codes]) -> Codes {
    let mut found = [0; MAX_WALKS];
    for &(column, bits) in set {
        found.iter_mut().zip(&block[column]).for_each(|(found, code)| *found |= code & bits);
    }
    found
}
