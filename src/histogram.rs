//! Counting a node's rows into histograms and buckets.

mod gradients;
mod row_major;

use std::array::from_fn;
use std::hint::black_box;

use smallvec::SmallVec;

use crate::data::{Feature, N_BUCKETS, Ranks, with_ranks};
use crate::impurity::{Cell, CellOf, Criterion, Sample, add};
use crate::node_index::{Column, NodeIndex, NodeRows};
use crate::util::batched_loads::batched_pairs;
use crate::util::simd::note_run;
pub use gradients::BLOCK_ROWS;
use gradients::count_gradients;
pub use row_major::RowMajor;

/// The most columns that a thread takes at a time.
const MAX_GROUP_LEN: usize = 24;
/// More features in a pass over the rows would run out of registers.
const MAX_PASS_LEN: usize = 4;
const N_COPIES: usize = 4;

/// How several features' histograms are counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counting {
    /// Each when it is needed.
    Apart,
    /// A few in each pass over the rows, which are then read once for them all.
    Together,
    /// The same in tables of packed gradients, which cost time to clear and to unpack.
    Packed,
}

/// How many of `n_columns` a thread should take at a time.
pub fn group_len(n_columns: usize, n_threads: usize) -> usize {
    let n_groups = n_columns.div_ceil(MAX_GROUP_LEN).next_multiple_of(n_threads);
    n_columns.div_ceil(n_groups.max(1)).max(1)
}

/// One statistic for each rank.
pub fn histogram<C: Criterion>(feature: &Feature, node: &NodeRows<C>) -> Vec<CellOf<C>> {
    note_run("histogram");
    let (width, n_ranks) = (node.criterion.width(), feature.n_ranks());
    let mut bins = zeros(n_ranks * width);
    // Consecutive rows in one bin each wait for the last one's store, unless they go to different copies of it.
    if C::IS_NARROW && node.rows.len() >= 8 * N_COPIES * n_ranks {
        let mut copies = vec![Default::default(); N_COPIES * n_ranks * width];
        count_rows::<C, 1, N_COPIES>(&mut copies, feature, node);
        for (bin, copies) in bins.chunks_exact_mut(width).zip(copies.chunks_exact(N_COPIES * width)) {
            copies.chunks_exact(width).for_each(|copy| add(bin, copy));
        }
    } else {
        count_rows::<C, 1, 1>(&mut bins, feature, node);
    }
    bins
}

/// Adds a node's rows to a histogram with `COPIES` of each bin, or takes them from it if `SIGN` is -1.
#[inline(never)]
pub fn count_rows<C: Criterion, const SIGN: i64, const COPIES: usize>(
    bins: &mut [CellOf<C>],
    feature: &Feature,
    node: &NodeRows<C>,
) {
    // A local copy, so that the compiler knows that writing to the bins cannot change it.
    let criterion = node.criterion.clone();
    let (width, mut turn) = (criterion.width(), 0);
    with_ranks!(&feature.ranks, rank_of => {
        let read = move |id| rank_of(id) as usize;
        batched_pairs::<N_COPIES, _, _, _>((&node.rows.ids, &node.samples), read, |rank, sample| {
            let start = (rank * COPIES + turn % COPIES) * width;
            criterion.count(&mut bins[start..start + width], sample, SIGN);
            turn += 1;
        })
    })
}

/// Builds the histograms of those `columns` that can be counted together. Their ranks must be bytes.
#[inline]
pub fn count_histograms<'a, C: Criterion + 'a>(
    columns: impl Iterator<Item = &'a mut Column<C>>,
    features: &[Feature],
    node: &NodeRows<C>,
    counting: Counting,
) {
    if C::Sample::IS_GRADIENT_PAIR && counting == Counting::Packed {
        return count_gradients(columns, features, node);
    } else if counting == Counting::Apart {
        return;
    }
    let mut wanted = SmallVec::<[_; MAX_GROUP_LEN]>::new();
    wanted.extend(columns.filter(|column| matches!(features[column.feature].ranks, Ranks::U8(_))));
    for pass in passes(&mut wanted, MAX_PASS_LEN) {
        match pass.len() {
            1 => {}
            2 => count_together::<C, 2>(pass, features, node),
            3 => count_together::<C, 3>(pass, features, node),
            _ => count_together::<C, MAX_PASS_LEN>(pass, features, node),
        }
    }
}

#[inline(never)]
fn count_together<C: Criterion, const N: usize>(
    columns: &mut [&mut Column<C>],
    features: &[Feature],
    node: &NodeRows<C>,
) {
    note_run("counting together");
    // A copy, as in `count_rows`.
    let criterion = node.criterion.clone();
    let (width, features): (_, [_; N]) = (criterion.width(), from_fn(|at| &features[columns[at].feature]));
    let ranks = features.map(|feature| if let Ranks::U8(ranks) = &feature.ranks { &ranks[..] } else { &[] });
    // Equal lengths, so that each row needs one bounds check.
    let ranks = ranks.map(|own| &own[..ranks[0].len()]);
    let mut histograms = features.map(|feature| zeros(feature.n_ranks() * width));
    let mut bins = histograms.each_mut().map(Vec::as_mut_slice);
    let read = |id: u32| ranks.map(|ranks| ranks[id as usize]);
    batched_pairs::<4, _, _, _>(
        (&node.rows.ids, &node.samples),
        read,
        #[inline(always)]
        |ranks, sample| {
            for (bins, rank) in bins.iter_mut().zip(ranks) {
                criterion.count(&mut bins[usize::from(rank) * width..], sample, 1);
            }
        },
    );
    columns.iter_mut().zip(histograms).for_each(|(column, bins)| column.index = NodeIndex::Histogram(bins));
}

/// Unlike `vec!`, it does not call `calloc`, which in glibc skips the thread's cache of small blocks.
#[inline]
fn zeros<T: Cell>(len: usize) -> Vec<T> {
    let mut cells = black_box(Vec::with_capacity(len));
    cells.resize(len, T::default());
    cells
}

/// Builds each column's buckets. A bucket is two statistics: of its rows whose encoded label is not positive,
/// and of the others.
pub fn count_buckets<'a, C: Criterion + 'a>(
    columns: impl Iterator<Item = &'a mut Column<C>>,
    features: &[Feature],
    node: &NodeRows<C>,
) {
    if !C::CAN_USE_BUCKETS {
        return;
    }
    for pass in passes(&mut SmallVec::<[_; MAX_GROUP_LEN]>::from_iter(columns), MAX_PASS_LEN) {
        match pass.len() {
            1 => count_buckets_of::<C, 1>(pass, features, node),
            2 => count_buckets_of::<C, 2>(pass, features, node),
            3 => count_buckets_of::<C, 3>(pass, features, node),
            _ => count_buckets_of::<C, MAX_PASS_LEN>(pass, features, node),
        }
    }
}

/// Splits `items` into the fewest chunks of at most `max_len`, of about equal length.
fn passes<T>(items: &mut [T], max_len: usize) -> impl Iterator<Item = &mut [T]> {
    items.chunks_mut(items.len().div_ceil(items.len().div_ceil(max_len).max(1)).max(1))
}

#[inline(never)]
fn count_buckets_of<C: Criterion, const N: usize>(
    columns: &mut [&mut Column<C>],
    features: &[Feature],
    node: &NodeRows<C>,
) {
    // A copy, as in `count_rows`.
    let criterion = node.criterion.clone();
    let (width, n_rows) = (criterion.width(), features[columns[0].feature].buckets().len());
    // Known lengths let the compiler drop bounds checks.
    let buckets: [_; N] = from_fn(|at| &features[columns[at].feature].buckets()[..n_rows]);
    let mut histograms: [_; N] = from_fn(|_| vec![Default::default(); 2 * N_BUCKETS * width]);
    let mut bins = histograms.each_mut().map(|bins| &mut bins[..2 * N_BUCKETS * width]);
    for (&id, &sample) in node.rows.ids.iter().zip(&node.samples) {
        for (bins, bucket) in bins.iter_mut().zip(buckets.map(|buckets| usize::from(buckets[id as usize]))) {
            let start = (2 * bucket + usize::from(sample.label() > 0)) * width;
            criterion.count(&mut bins[start..start + width], sample, 1);
        }
    }
    columns.iter_mut().zip(histograms).for_each(|(column, bins)| column.index = NodeIndex::Buckets(bins));
}
