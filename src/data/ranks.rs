//! Ranking one column: by subtraction for a narrow range of integers, else by hashing, else by radix sort.

mod sorting;
mod whole;

use super::{Distinct, Feature, Ranks};
use crate::util::batched_loads::{batched, mapped};
use crate::util::numeric::fold_bits;
use whole::Range;

/// With more distinct values the hash table outgrows the cache, and sorting is faster.
const MAX_HASHED: usize = 1 << 14;
/// An unused integer in a column's range costs about this many times less than sorting a row does.
const MAX_IDS_PER_ROW: usize = 8;

pub trait Float: Copy + Send + Sync + Into<f64> + PartialEq {
    const NAN: Self;

    fn is_nan(self) -> bool;
    /// The nearest integer if its magnitude is below 2^22, and otherwise an arbitrary one.
    fn nearest(self) -> i32;
    fn of_whole(whole: i32) -> Self;
    fn bits(self) -> u64;
    /// An integer that sorts as the values do. Both zeros have one key, and every NaN has `MISSING_KEY`.
    fn key(self) -> u64;
    fn distinct(values: Vec<Self>) -> Distinct;
}

const MISSING_KEY: u64 = u64::MAX;

macro_rules! impl_float {
    ($float:ty, $signed:ty, $unsigned:ty, $variant:path) => {
        impl Float for $float {
            const NAN: Self = <$float>::NAN;

            #[inline]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            /// Adding `offset` rounds to an integer in the low mantissa bits. A cast would not vectorize.
            #[inline]
            fn nearest(self) -> i32 {
                let offset = (3u64 << (<$float>::MANTISSA_DIGITS - 2)) as $float;
                (self + offset).to_bits().wrapping_sub(offset.to_bits()) as i32
            }

            #[inline]
            fn of_whole(whole: i32) -> Self {
                whole as $float
            }

            #[inline]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline]
            fn key(self) -> u64 {
                let bits = (self + 0.0).to_bits() as $signed;
                let flip = (bits >> (<$signed>::BITS - 1)) | <$signed>::MIN;
                if self.is_nan() { MISSING_KEY } else { ((bits ^ flip) as $unsigned).into() }
            }

            fn distinct(mut values: Vec<Self>) -> Distinct {
                values.iter_mut().for_each(|value| *value += 0.0);
                values.shrink_to_fit();
                $variant(values)
            }
        }
    };
}
impl_float!(f32, i32, u32, Distinct::F32);
impl_float!(f64, i64, u64, Distinct::F64);

pub fn rank_column<F: Float>(column: &[F]) -> Feature {
    rank_whole_numbers(column).or_else(|| rank_by_hashing(column)).unwrap_or_else(|| rank_by_sorting(column))
}

/// `distinct` holds one value for each rank, with a NaN last if there is one.
fn feature<F: Float>(ranks: Ranks, mut distinct: Vec<F>) -> Feature {
    let has_missing = distinct.pop_if(|last| last.key() == MISSING_KEY).is_some();
    let missing_rank = distinct.len() as u32;
    Feature {
        ranks,
        distinct: F::distinct(distinct).into(),
        least: None,
        missing_rank,
        has_missing,
        is_categorical: false,
        places: None,
        joint: None,
        buckets: Default::default(),
    }
}

pub fn narrowed(ranks: impl Iterator<Item = u32>, n_ranks: usize) -> Ranks {
    match n_ranks {
        ..=0x100 => Ranks::U8(ranks.map(|rank| rank as u8).collect()),
        0x101..=0x1_0000 => Ranks::U16(ranks.map(|rank| rank as u16).collect()),
        _ => Ranks::U32(ranks.collect()),
    }
}

/// Each row's `rank_of_id[id]`, in the narrowest type that holds `n_ranks`.
fn looked_up<I: Copy + Into<usize>>(ids: &[I], rank_of_id: &[u32], n_ranks: usize) -> Ranks {
    let rank = move |id: I| rank_of_id[id.into()];
    match n_ranks {
        ..=0x100 => Ranks::U8(mapped(ids, move |id| rank(id) as u8)),
        _ => Ranks::U16(mapped(ids, move |id| rank(id) as u16)),
    }
}

fn rank_whole_numbers<F: Float>(column: &[F]) -> Option<Feature> {
    let range = Range::of(column, column.len().saturating_mul(MAX_IDS_PER_ROW).min(1 << 16))?;
    Some(match range.n_ids() {
        ..=0x100 => rank_ids::<F, _>(range, range.ids(column, |id| id as u8), Ranks::U8),
        _ => rank_ids::<F, _>(range, range.ids(column, |id| id as u16), Ranks::U16),
    })
}

/// If every id is used, as the first rows often show, the ids are the ranks.
fn rank_ids<F: Float, I: Copy + Into<usize>>(
    range: Range,
    ids: Vec<I>,
    as_ranks: fn(Vec<I>) -> Ranks,
) -> Feature {
    let mut is_used = vec![false; range.n_ids()];
    let marks = is_used.as_mut_slice();
    let uses_all = ids.chunks(range.n_ids().max(512)).any(|block| {
        batched::<8, _, _>(block, I::into, |id| marks[id] = true);
        !marks.contains(&false)
    });
    if uses_all {
        return feature::<F>(as_ranks(ids), (0..range.n_ids()).map(|id| range.value(id)).collect());
    }
    // With no branch on `is_used`, which would be mispredicted.
    let (mut rank_of_id, mut used_ids, mut n_ranks) = (vec![0; range.n_ids()], vec![0; range.n_ids()], 0);
    for (id, (rank, is_used)) in rank_of_id.iter_mut().zip(is_used).enumerate() {
        (*rank, used_ids[n_ranks]) = (n_ranks as u32, id as u16);
        n_ranks += usize::from(is_used);
    }
    let distinct = used_ids[..n_ranks].iter().map(|&id| range.value(id.into())).collect();
    feature::<F>(looked_up(&ids, &rank_of_id, n_ranks), distinct)
}

fn rank_by_hashing<F: Float>(column: &[F]) -> Option<Feature> {
    let mut seen = Seen::new(column[0], column.len());
    let mut ids = vec![0u16; column.len()];
    let mut at = 0;
    while let Some(n_found) = seen.find_at_home(&column[at..], &mut ids[at..]) {
        at += n_found;
        ids[at] = seen.probe(column[at])?;
        at += 1;
    }
    let mut order = Vec::from_iter(seen.values.iter().enumerate().map(|(id, value)| (value.key(), id)));
    order.sort_unstable();
    let mut rank_of_id = vec![0; order.len()];
    let mut distinct = Vec::with_capacity(order.len());
    for equals in order.chunk_by(|a, b| a.0 == b.0) {
        equals.iter().for_each(|&(_, id)| rank_of_id[id] = distinct.len() as u32);
        distinct.push(seen.values[equals[0].1]);
    }
    Some(feature(looked_up(&ids, &rank_of_id, distinct.len()), distinct))
}

/// A linear-probing hash table that gives values ids in order of first appearance, comparing their bits. An
/// empty slot holds 0, which is also the first value's id.
struct Seen<F> {
    slots: Vec<u16>,
    values: Vec<F>,
    shift: u32,
    capacity: usize,
}

impl<F: Float> Seen<F> {
    /// A low load factor makes a second probe, and its mispredicted branch, rare.
    const SLOTS_PER_VALUE: usize = 16;

    fn new(first: F, n_rows: usize) -> Self {
        let capacity = MAX_HASHED.min(n_rows / 4 + 64);
        let n_slots = (capacity.min(512) * Self::SLOTS_PER_VALUE).next_power_of_two();
        Self { slots: vec![0; n_slots], values: vec![first], shift: 64 - n_slots.ilog2(), capacity }
    }

    #[inline]
    fn home(&self, value: F) -> usize {
        (fold_bits(value.bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize
    }

    /// Writes ids until a value is not in the slot that it hashes to, and returns that value's position.
    #[inline(never)]
    fn find_at_home(&self, column: &[F], ids: &mut [u16]) -> Option<usize> {
        ids.iter_mut().zip(column).position(|(id, &value)| {
            *id = self.slots[self.home(value)];
            self.values[usize::from(*id)].bits() != value.bits()
        })
    }

    /// Finds or inserts `value`, and returns its id. `None` if there are too many distinct values.
    #[cold]
    fn probe(&mut self, value: F) -> Option<u16> {
        if self.values[0].bits() == value.bits() {
            return Some(0);
        }
        let slot = self.slot_for(value);
        if self.slots[slot] != 0 {
            return Some(self.slots[slot]);
        }
        if self.values.len() == self.capacity {
            return None;
        }
        let id = self.values.len() as u16;
        self.slots[slot] = id;
        self.values.push(value);
        if self.values.len() * Self::SLOTS_PER_VALUE > self.slots.len() {
            self.grow();
        }
        Some(id)
    }

    /// The slot that holds `value`, or the empty one where it belongs.
    fn slot_for(&self, value: F) -> usize {
        let mut slot = self.home(value);
        while self.slots[slot] != 0 && self.values[usize::from(self.slots[slot])].bits() != value.bits() {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    fn grow(&mut self) {
        self.slots = vec![0; self.slots.len() * 4];
        self.shift -= 2;
        for id in 1..self.values.len() {
            let slot = self.slot_for(self.values[id]);
            self.slots[slot] = id as u16;
        }
    }
}

fn rank_by_sorting<F: Float>(column: &[F]) -> Feature {
    let (mut ranks, mut distinct) = (vec![0; column.len()], Vec::with_capacity(column.len()));
    sorting::rank(column, &mut ranks, &mut distinct);
    let ranks = if distinct.len() > 1 << 16 {
        Ranks::U32(ranks)
    } else {
        narrowed(ranks.into_iter(), distinct.len())
    };
    feature(ranks, distinct)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::numeric::Random;

    fn assert_ranked<F: Float>(column: &[F], feature: &Feature) {
        for (row, &value) in column.iter().enumerate() {
            let (kept, value): (f64, f64) = (feature.value(row as u32), value.into());
            assert!(kept == value || kept.is_nan() && value.is_nan(), "{kept} for {value}");
        }
        let values = Vec::from_iter((0..feature.missing_rank).map(|rank| feature.value_of_rank(rank)));
        assert!(values.is_sorted_by(|a, b| a < b));
        assert_eq!(feature.has_missing, column.iter().any(|&value| value.into().is_nan()));
    }

    #[test]
    fn hashing_and_sorting_keep_every_value_in_order() {
        let odd = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324];
        let mut random = Random(1);
        for (n_rows, n_values, odd) in
            [(1, 1, &odd[..0]), (90, 1, &odd[2..4]), (9000, 255, &odd), (9000, 2000, &odd)]
        {
            for origin in [-7.5, 1.7e15] {
                let mut column = Vec::from_iter((0..n_rows).map(|_| origin + random.below(n_values) as f64));
                column.extend(odd);
                let narrow = Vec::from_iter(column.iter().map(|&value| value as f32));
                assert_ranked(&column, &rank_by_hashing(&column).unwrap());
                assert_ranked(&column, &rank_by_sorting(&column));
                assert_ranked(&narrow, &rank_by_hashing(&narrow).unwrap());
                assert_ranked(&narrow, &rank_by_sorting(&narrow));
            }
        }
    }

    #[test]
    fn whole_numbers_are_ranked_by_subtraction_and_nothing_else_is_mistaken_for_them() {
        let odd = [f64::NAN, -0.0, 0.5, 1e-40, f64::INFINITY, f64::NEG_INFINITY, 2f64.powi(32), f64::MIN];
        let edges = [0, 21, 22, 23, 24, 31, 32, 51, 52].map(|bits| 2f64.powi(bits) - 40.0);
        let mut random = Random(3);
        for origin in edges.into_iter().flat_map(|edge| [edge, -edge]) {
            for (n_values, step) in [(1, 1), (255, 1), (256, 1), (257, 1), (30, 7), (90, 7), (900, 23)] {
                let plain =
                    Vec::from_iter((0..3000).map(|_| origin + (step * random.below(n_values)) as f64));
                assert!(origin.abs() > 3e6 || rank_whole_numbers(&plain).is_some());
                for (at, value) in
                    odd.into_iter().flat_map(|odd| [(0, odd), (2999, odd)]).chain([(0, origin)])
                {
                    let mut column = plain.clone();
                    column[at] = value;
                    let narrow = Vec::from_iter(column.iter().map(|&value| value as f32));
                    assert_ranked(&column, &rank_column(&column));
                    assert_ranked(&narrow, &rank_column(&narrow));
                }
            }
        }
    }

    #[test]
    fn long_columns_of_any_spread_are_ranked_in_parts() {
        let shapes: [fn(f64) -> f64; 6] = [
            |draw| draw - 0.5,
            |draw| (1400.0 * (draw - 0.5)).exp(),
            |draw| if draw < 1e-4 { -1e300 } else { 1.7e15 + (1e7 * draw).round() },
            |draw| if draw < 0.7 { 0.0 * (draw - 0.3) } else { draw },
            |draw| if draw < 0.6 { f64::NAN } else { (1e5 * draw).round() },
            |draw| if draw < 0.5 { f64::NAN } else { f64::INFINITY },
        ];
        let mut random = Random(2);
        for shape in shapes {
            let column =
                Vec::from_iter((0..150_000).map(|_| shape(random.below(1 << 30) as f64 / 2f64.powi(30))));
            let narrow = Vec::from_iter(column.iter().map(|&value| value as f32));
            assert_ranked(&column, &rank_by_sorting(&column));
            assert_ranked(&narrow, &rank_by_sorting(&narrow));
        }
    }

    #[test]
    fn a_wholly_missing_column_has_no_values() {
        assert_eq!(rank_by_sorting(&[f64::NAN; 3]).missing_rank, 0);
        assert_eq!(rank_column(&[f64::NAN; 3]).missing_rank, 0);
    }
}
