//! Factorizing a column: its distinct values in order of appearance, and an id for each row.

use std::hint::select_unpredictable;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericStringArray, OffsetSizeTrait, StringViewArray};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyString};
use rustc_hash::FxHashMap;

use super::row_reader::is_pandas_na;
use crate::data::table::{Floats, Table};
use crate::data::{Dataset, with_ranks};
use crate::error::Result;
use crate::util::memory;
use crate::util::parallel::INLINE;

/// The id of a missing value. Any other is one more than its value's position.
pub const MISSING: u32 = 0;

/// An odd number with well mixed bits, for multiplicative hashing.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Factorized<T> {
    pub values: Vec<T>,
    pub ids: Vec<u32>,
}

impl<T> Factorized<T> {
    /// With room for the rows, of which there must be fewer than 2^32.
    pub fn new(n_rows: usize) -> Result<Self> {
        let mut ids = Vec::new();
        memory::reserve(&mut ids, n_rows)?;
        Ok(Self { values: Vec::new(), ids })
    }

    pub fn try_map<U>(self, convert: impl FnMut(T) -> PyResult<U>) -> PyResult<Factorized<U>> {
        Ok(Factorized {
            values: self.values.into_iter().map(convert).collect::<PyResult<_>>()?,
            ids: self.ids,
        })
    }
}

impl Factorized<usize> {
    /// Adds rows of a categorical type. A code that is not below `n_categories` is missing, and the value of
    /// any other is its sum with `first`.
    pub fn extend_codes(&mut self, codes: impl Iterator<Item = usize>, first: usize, n_categories: usize) {
        // Zeroed memory is free until it is touched, so unused categories cost nothing.
        let (values, mut seen) = (&mut self.values, vec![0u32; n_categories + 1]);
        // Each entry is one more than an id, which leaves 0 for a code not yet seen.
        seen[n_categories] = MISSING + 1;
        let seen = seen.as_mut_slice();
        self.ids.extend(codes.map(move |code| {
            let entry = &mut seen[code.min(n_categories)];
            if *entry == 0 {
                values.push(first + code);
                *entry = values.len() as u32 + 1;
            }
            *entry - 1
        }));
    }
}

/// There must be a row. NaN is a value like any other.
pub fn factorize_floats(floats: Floats) -> Result<Factorized<f64>> {
    let n_rows = floats.n_rows();
    let Factorized { mut values, mut ids } = Factorized::new(n_rows)?;
    let ranked = Dataset::new(&Table::Columns { n_rows, columns: vec![Some(floats)] }, &[], &INLINE)?;
    let feature = &ranked.features[0];
    values.extend((0..feature.n_ranks() as u32).map(|rank| feature.value_of_rank(rank)));
    with_ranks!(&feature.ranks, rank_of => ids.extend((0..n_rows as u32).map(|row| rank_of(row) + 1)));
    Ok(Factorized { values, ids })
}

/// `None` unless every object is a plain `str`, a `bool` or missing. It runs no Python code that could change
/// them.
pub fn factorize_objects<'a, 'py>(
    py: Python<'py>,
    objects: impl ExactSizeIterator<Item = &'a Py<PyAny>>,
) -> PyResult<Option<Factorized<Bound<'py, PyAny>>>> {
    // Readers of files give equal texts one object, so most rows are found by address.
    const CACHE_BITS: u32 = 10;
    let (mut cache, id_of) = ([(0, MISSING); 1 << CACHE_BITS], PyDict::new(py));
    let Factorized { mut values, mut ids } = Factorized::new(objects.len())?;
    ids.resize(objects.len(), MISSING);
    for (id, object) in ids.iter_mut().zip(objects) {
        let address = object.as_ptr().addr();
        let cached = &mut cache[((address as u64).wrapping_mul(MULTIPLIER) >> (64 - CACHE_BITS)) as usize];
        if cached.0 != address {
            let Some(found) = object_id(object.bind(py), &id_of, &mut values)? else {
                return Ok(None);
            };
            *cached = (address, found);
        }
        *id = cached.1;
    }
    Ok(Some(Factorized { values, ids }))
}

#[inline(never)]
fn object_id<'py>(
    object: &Bound<'py, PyAny>,
    id_of: &Bound<'py, PyDict>,
    values: &mut Vec<Bound<'py, PyAny>>,
) -> PyResult<Option<u32>> {
    if !object.is_exact_instance_of::<PyString>() && !object.is_exact_instance_of::<PyBool>() {
        let is_nan = object.cast_exact::<PyFloat>().is_ok_and(|number| number.value().is_nan());
        return Ok((is_nan || object.is_none() || is_pandas_na(object)).then_some(MISSING));
    }
    if let Some(id) = id_of.get_item(object)? {
        return id.extract().map(Some);
    }
    values.push(object.clone());
    id_of.set_item(object, values.len())?;
    Ok(Some(values.len() as u32))
}

/// A text of up to this many words is hashed and compared whole, with no branch on its length.
const MAX_WORDS: usize = 6;
const N_SLOTS: usize = 1 << 12;
/// An Arrow view is a length of 4 bytes, and then a text up to this long, or else its buffer and offset.
const MAX_INLINE: usize = 12;

/// Where a row's text is: a buffer, a start and a length.
type Span<'a> = (&'a [u8], usize, usize);

/// A text padded with zeros, and its length.
type Key<const WORDS: usize> = ([u64; WORDS], usize);

/// `None` for a text that is too long, or too near the end of its buffer.
#[inline(always)]
fn key<const WORDS: usize>((buffer, start, len): Span) -> Option<Key<WORDS>> {
    const MAX_LEN: usize = 8 * MAX_WORDS;
    static MASKS: [[u8; MAX_LEN]; 2] = [[0xff; MAX_LEN], [0; MAX_LEN]];
    let mask = (len <= 8 * WORDS).then(|| &MASKS.as_flattened()[MAX_LEN - len..][..8 * WORDS])?;
    let bytes = buffer.get(start..)?.get(..8 * WORDS)?;
    let word = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
    Some((std::array::from_fn(|at| word(bytes, at) & word(mask, at)), len))
}

/// Words of padding do not change it.
#[inline(always)]
fn slot<const WORDS: usize>((words, _): &Key<WORDS>) -> usize {
    let mixed = (0..WORDS).fold(0, |mixed, at| mixed ^ words[at].rotate_left(11 * at as u32));
    (mixed.wrapping_mul(MULTIPLIER) >> (64 - N_SLOTS.ilog2())) as usize
}

/// Factorizes Arrow's text in place. A direct-mapped cache of short texts stands before the hash map.
pub struct TextFactorizer<'a> {
    values: Vec<&'a [u8]>,
    id_of: FxHashMap<&'a [u8], u32>,
    /// The last id that hashed to each slot.
    slots: [u16; N_SLOTS],
    /// The key of each of the first ids.
    keys: Vec<Key<MAX_WORDS>>,
    /// The length of the longest key, which says how many words are worth reading.
    longest: usize,
}

impl<'a> TextFactorizer<'a> {
    /// For an id whose text is not cached. No text has this length.
    const NO_KEY: Key<MAX_WORDS> = ([0; MAX_WORDS], usize::MAX);

    /// The chunks must be text.
    pub fn factorize(chunks: &'a [ArrayRef], n_rows: usize) -> Result<Factorized<&'a [u8]>> {
        let (id_of, keys) = (FxHashMap::default(), vec![Self::NO_KEY]);
        let mut this = Self { values: Vec::new(), id_of, slots: [0; N_SLOTS], keys, longest: 0 };
        let mut ids = Factorized::<()>::new(n_rows)?.ids;
        for chunk in chunks {
            let start = ids.len();
            ids.resize(start + chunk.len(), MISSING);
            match chunk.nulls().filter(|nulls| nulls.null_count() > 0) {
                None => this.read_chunk(chunk, 0..chunk.len(), &mut ids[start..]),
                Some(nulls) => this.read_chunk(chunk, nulls.valid_indices(), &mut ids[start..]),
            }
        }
        Ok(Factorized { values: this.values, ids })
    }

    fn read_chunk(&mut self, chunk: &'a ArrayRef, rows: impl Iterator<Item = usize>, ids: &mut [u32]) {
        match (chunk.as_string_opt::<i32>(), chunk.as_string_opt::<i64>()) {
            (Some(texts), _) => self.read_strings(texts, rows, ids),
            (_, Some(texts)) => self.read_strings(texts, rows, ids),
            _ => self.read_views(chunk.as_string_view(), rows, ids),
        }
    }

    fn read_strings<O: OffsetSizeTrait>(
        &mut self,
        texts: &'a GenericStringArray<O>,
        mut rows: impl Iterator<Item = usize>,
        ids: &mut [u32],
    ) {
        let (buffer, offsets) = (texts.value_data(), texts.value_offsets());
        let (starts, ends) = (&offsets[..ids.len()], &offsets[1..][..ids.len()]);
        let span = move |row: usize| (buffer, starts[row].as_usize(), (ends[row] - starts[row]).as_usize());
        while let Some(row) = self.read_cached_spans(&mut rows, ids, span) {
            ids[row] = self.look_up(span(row));
        }
    }

    fn read_views(
        &mut self,
        texts: &'a StringViewArray,
        mut rows: impl Iterator<Item = usize>,
        ids: &mut [u32],
    ) {
        let mut buffers = vec![texts.views().inner().as_slice()];
        buffers.extend(texts.data_buffers().iter().map(|buffer| buffer.as_slice()));
        let (buffers, views) = (buffers.as_slice(), &texts.views()[..]);
        let span = move |row: usize| {
            let field = |at: usize| (views[row] >> (32 * at)) as u32 as usize;
            let buffer = select_unpredictable(field(0) <= MAX_INLINE, 0, field(2) + 1);
            let start = select_unpredictable(field(0) <= MAX_INLINE, row * size_of::<u128>() + 4, field(3));
            (buffers[buffer], start, field(0))
        };
        // An inline text is already padded. Any other view has a length that no key has yet.
        let inline = move |row: usize| {
            Some(([(views[row] >> 32) as u64, (views[row] >> 96) as u64], views[row] as u32 as usize))
        };
        while let Some(row) = match self.longest {
            ..=MAX_INLINE => self.read_cached(&mut rows, ids, inline),
            _ => self.read_cached_spans(&mut rows, ids, span),
        } {
            ids[row] = self.look_up(span(row));
        }
    }

    #[inline(always)]
    fn read_cached_spans(
        &self,
        rows: &mut impl Iterator<Item = usize>,
        ids: &mut [u32],
        span: impl Fn(usize) -> Span<'a> + Copy,
    ) -> Option<usize> {
        match self.longest.div_ceil(8) {
            ..=1 => self.read_cached(rows, ids, move |row| key::<1>(span(row))),
            2 => self.read_cached(rows, ids, move |row| key::<2>(span(row))),
            3 => self.read_cached(rows, ids, move |row| key::<3>(span(row))),
            4 => self.read_cached(rows, ids, move |row| key::<4>(span(row))),
            _ => self.read_cached(rows, ids, move |row| key::<MAX_WORDS>(span(row))),
        }
    }

    /// Writes ids until a row's text is not in the cache, and returns that row.
    #[inline(never)]
    fn read_cached<const WORDS: usize>(
        &self,
        rows: &mut impl Iterator<Item = usize>,
        ids: &mut [u32],
        key_of: impl Fn(usize) -> Option<Key<WORDS>>,
    ) -> Option<usize> {
        let keys = self.keys.as_slice();
        rows.find(move |&row| {
            let Some(key) = key_of(row) else { return true };
            let id = self.slots[slot(&key)];
            let (words, len) = &keys[usize::from(id)];
            ids[row] = id.into();
            *len != key.1 || (0..WORDS).any(|at| words[at] != key.0[at])
        })
    }

    fn look_up(&mut self, (buffer, start, len): Span<'a>) -> u32 {
        let text = &buffer[start..start + len];
        let id = *self.id_of.entry(text).or_insert_with(|| {
            self.values.push(text);
            self.values.len() as u32
        });
        if let Some(key) = key((buffer, start, len)).filter(|_| (id as usize) < N_SLOTS) {
            self.keys.resize(self.keys.len().max(id as usize + 1), Self::NO_KEY);
            (self.keys[id as usize], self.slots[slot(&key)]) = (key, id as u16);
            self.longest = self.longest.max(len);
        }
        id
    }
}
