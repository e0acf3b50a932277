//! Gradient histograms from a copy of the byte ranks that lies row by row.
//!
//! A small node of a large table misses the cache once for each row here, and once for each value in columns.

use super::gradients::{BLOCK_ROWS, Table, codes_of, packed, unpack};
use crate::data::{Dataset, gathered};
use crate::impurity::Gradient;
use crate::util::simd::prefetch;

/// Codes are counted a word at a time, in as many tables as fit the L1 cache.
const WORD: usize = 8;
/// The rows that are gathered at a time.
const TILE_ROWS: usize = 1 << 9;

pub struct RowMajor {
    /// For each row, `n_words` of codes.
    words: Vec<[u8; WORD]>,
    n_words: usize,
    /// For each feature whose ranks are bytes, which of a row's codes holds them.
    places: Vec<Option<usize>>,
    n_codes: usize,
}

impl RowMajor {
    pub fn new(data: &Dataset) -> Self {
        let mut columns: Vec<&[u8]> = Vec::new();
        let places = Vec::from_iter(data.features.iter().map(|feature| {
            let (codes, ..) = codes_of(feature, true)?;
            if !columns.last().is_some_and(|&last| std::ptr::eq(last, codes)) {
                columns.push(codes);
            }
            Some(columns.len() - 1)
        }));
        let n_words = columns.len().div_ceil(WORD);
        let mut words = vec![[0; WORD]; data.n_rows * n_words];
        for (tile, first) in words.chunks_mut((TILE_ROWS * n_words).max(1)).zip((0..).step_by(TILE_ROWS)) {
            for (place, codes) in columns.iter().enumerate() {
                let slots = tile.as_flattened_mut()[place..].iter_mut().step_by(n_words * WORD);
                slots.zip(&codes[first..]).for_each(|(slot, &code)| *slot = code);
            }
        }
        Self { words, n_words, places, n_codes: columns.len() }
    }

    pub fn has(&self, feature: usize) -> bool {
        self.places[feature].is_some()
    }

    /// Adds these rows to the histograms of the features that it `has`. `samples` is for every row of the
    /// table, and `visit` is shown those of `ids`, some at a time.
    pub fn count(
        &self,
        (data, samples): (&Dataset, &[Gradient<i32>]),
        ids: &[u32],
        histograms: &mut [&mut [i64]],
        mut visit: impl FnMut(&[Gradient<i32>]),
    ) {
        let mut tables = vec![[[0; 2]; 256]; self.n_codes];
        for block in ids.chunks(BLOCK_ROWS) {
            for (number, ids) in block.chunks(TILE_ROWS).enumerate() {
                let own = gathered(samples, ids);
                visit(&own);
                let pairs = Vec::from_iter(own.into_iter().map(packed));
                let next = &block[number * TILE_ROWS + ids.len()..];
                for (at, tables) in tables.chunks_mut(WORD).enumerate() {
                    let words = &self.words[at..];
                    let tile = Vec::from_iter(ids.iter().map(|&id| words[id as usize * self.n_words]));
                    // The next tile is fetched while this one is counted.
                    let fetch = |row: usize| {
                        let id = *next.get(row).unwrap_or(&0) as usize;
                        prefetch(words.as_ptr().wrapping_add(id * self.n_words));
                        if at + 1 == self.n_words {
                            prefetch(samples.as_ptr().wrapping_add(id));
                        }
                    };
                    match tables.len() {
                        1 => count_word::<1>(&tile, &pairs, tables, fetch),
                        2 => count_word::<2>(&tile, &pairs, tables, fetch),
                        3 => count_word::<3>(&tile, &pairs, tables, fetch),
                        4 => count_word::<4>(&tile, &pairs, tables, fetch),
                        5 => count_word::<5>(&tile, &pairs, tables, fetch),
                        6 => count_word::<6>(&tile, &pairs, tables, fetch),
                        7 => count_word::<7>(&tile, &pairs, tables, fetch),
                        _ => count_word::<WORD>(&tile, &pairs, tables, fetch),
                    }
                }
            }
            for ((bins, feature), place) in histograms.iter_mut().zip(&data.features).zip(&self.places) {
                if let (Some(place), Some((_, n_codes, stride))) = (place, codes_of(feature, true)) {
                    unpack(&tables[*place][..n_codes], stride, bins.as_chunks_mut().0);
                }
            }
            tables.as_flattened_mut().fill([0; 2]);
        }
    }
}

#[inline(never)]
fn count_word<const N: usize>(
    words: &[[u8; WORD]],
    pairs: &[[i64; 2]],
    tables: &mut [Table],
    fetch: impl Fn(usize),
) {
    let tables: &mut [Table; N] = tables.try_into().expect("one for each code");
    for (row, (&word, &pair)) in words.iter().zip(pairs).enumerate() {
        fetch(row);
        for (table, code) in tables.iter_mut().zip(word) {
            let cells = &mut table[usize::from(code)];
            *cells = [cells[0] + pair[0], cells[1] + pair[1]];
        }
    }
}
