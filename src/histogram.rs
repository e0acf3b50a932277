//! Counting a node's rows into histograms, for several features in a pass where that is possible.

mod gradients;

use smallvec::SmallVec;

use crate::data::{Feature, N_BUCKETS, Ranks, with_ranks};
use crate::impurity::{CellOf, Criterion, Gradient, Sample, add};
use crate::node_index::{Column, HistogramRule, NodeIndex, NodeRows};
use crate::util::batched_loads::batched_pairs;

/// The most columns in one thread's turn.
const MAX_GROUP_LEN: usize = 24;
/// More features in a pass would run out of registers.
const MAX_PASS_LEN: usize = 4;

/// A feature's ranks or buckets, the number of bins, and the index that is to count them.
type Tally<'a, C, R> = (&'a [R], usize, &'a mut NodeIndex<C>);

/// How many of `n_columns` a thread should take at a time.
pub fn group_len(n_columns: usize, n_threads: usize) -> usize {
    let n_groups = n_columns.div_ceil(MAX_GROUP_LEN).next_multiple_of(n_threads);
    n_columns.div_ceil(n_groups.max(1)).max(1)
}

/// Builds those of a group's absent indexes that are histograms and can share a pass.
pub fn count_together<'a, C: Criterion + 'a>(
    group: impl IntoIterator<Item = &'a mut Column<C>>,
    features: &[Feature],
    node: &NodeRows<C>,
    rule: HistogramRule,
) {
    let suits =
        |column: &&mut Column<C>| rule.applies(&node.criterion, &features[column.feature], node.rows.len());
    let is_absent = |column: &&mut Column<C>| matches!(column.index, NodeIndex::Absent);
    let mut group =
        SmallVec::<[_; MAX_GROUP_LEN]>::from_iter(group.into_iter().filter(is_absent).filter(suits));
    if C::IS_BOOSTING && size_of::<C::Sample>() == size_of::<Gradient<i32>>() {
        gradients::count_bytes(group.iter_mut().map(|column| &mut **column), features, node);
    }
    let (mut bytes, mut words) =
        (SmallVec::<[_; MAX_GROUP_LEN]>::new(), SmallVec::<[_; MAX_GROUP_LEN]>::new());
    for Column { feature, index } in group.into_iter().filter(is_absent) {
        let feature = &features[*feature];
        match &feature.ranks {
            Ranks::U8(ranks) => bytes.push((ranks.as_slice(), feature.n_ranks(), index)),
            Ranks::U16(ranks) => words.push((ranks.as_slice(), feature.n_ranks(), index)),
            _ => {}
        }
    }
    count_in_passes::<_, _, false>(&mut bytes, node);
    count_in_passes::<_, _, false>(&mut words, node);
}

/// Gives buckets to each column of a group. A bucket has the statistic of its rows whose label is not
/// positive, and then that of the others.
pub fn count_buckets<'a, C: Criterion + 'a>(
    group: impl IntoIterator<Item = &'a mut Column<C>>,
    features: &[Feature],
    node: &NodeRows<C>,
) {
    if C::HAS_BOUNDS {
        let tally = |column: &'a mut Column<C>| {
            (features[column.feature].buckets(), 2 * N_BUCKETS, &mut column.index)
        };
        let mut tallies = SmallVec::<[_; MAX_GROUP_LEN]>::from_iter(group.into_iter().map(tally));
        count_in_passes::<_, _, true>(&mut tallies, node);
    }
}

/// As few passes as there can be, of about equal length.
fn passes<T>(items: &mut [T], max_len: usize) -> impl Iterator<Item = &mut [T]> {
    items.chunks_mut(items.len().div_ceil(items.len().div_ceil(max_len).max(1)).max(1))
}

#[inline]
fn count_in_passes<C: Criterion, R: Copy + Into<u32>, const ARE_BUCKETS: bool>(
    tallies: &mut [Tally<C, R>],
    node: &NodeRows<C>,
) {
    for pass in passes(tallies, MAX_PASS_LEN) {
        match pass.len() {
            1 if ARE_BUCKETS => count_pass::<C, R, 1, true>(pass, node),
            // Left to `histogram`.
            1 => {}
            2 => count_pass::<C, R, 2, ARE_BUCKETS>(pass, node),
            3 => count_pass::<C, R, 3, ARE_BUCKETS>(pass, node),
            _ => count_pass::<C, R, MAX_PASS_LEN, ARE_BUCKETS>(pass, node),
        }
    }
}

#[inline(never)]
fn count_pass<C: Criterion, R: Copy + Into<u32>, const N: usize, const ARE_BUCKETS: bool>(
    pass: &mut [Tally<C, R>],
    node: &NodeRows<C>,
) {
    // A copy, which the compiler knows that writing to the bins cannot change.
    let criterion = node.criterion.clone();
    let (width, n_rows) = (criterion.width(), pass[0].0.len());
    // Of one length, so that a row is checked against it once.
    let ranks: [&[R]; N] = std::array::from_fn(|at| &pass[at].0[..n_rows]);
    let mut histograms: [_; N] = std::array::from_fn(|at| vec![Default::default(); pass[at].1 * width]);
    // A known length spares the checks of bounds.
    let mut bins =
        histograms.each_mut().map(|bins| if ARE_BUCKETS { &mut bins[..2 * N_BUCKETS * width] } else { bins });
    for (&id, &sample) in node.rows.ids.iter().zip(&node.samples) {
        for (bins, rank) in bins.iter_mut().zip(ranks.map(|ranks| ranks[id as usize].into() as usize)) {
            let start = if ARE_BUCKETS { 2 * rank + usize::from(sample.label() > 0) } else { rank } * width;
            criterion.count(&mut bins[start..start + width], sample, 1);
        }
    }
    pass.iter_mut().zip(histograms).for_each(|(tally, bins)| {
        *tally.2 = if ARE_BUCKETS { NodeIndex::Buckets(bins) } else { NodeIndex::Histogram(bins) }
    });
}

pub fn histogram<C: Criterion>(feature: &Feature, node: &NodeRows<C>) -> Vec<CellOf<C>> {
    let (width, n_ranks) = (node.criterion.width(), feature.n_ranks());
    // Rows that follow each other into one bin each wait for the last, unless they take turns among copies.
    if C::IS_NARROW && node.rows.len() >= 8 * UNROLLED * n_ranks {
        let mut copies = vec![Default::default(); UNROLLED * n_ranks * width];
        count_rows::<C, 1, UNROLLED>(&mut copies, feature, node);
        let mut bins = vec![Default::default(); n_ranks * width];
        for (bin, copies) in bins.chunks_exact_mut(width).zip(copies.chunks_exact(UNROLLED * width)) {
            copies.chunks_exact(width).for_each(|copy| add(bin, copy));
        }
        return bins;
    }
    let mut bins = vec![Default::default(); n_ranks * width];
    count_rows::<C, 1, 1>(&mut bins, feature, node);
    bins
}

/// The rows counted in one turn of a loop.
const UNROLLED: usize = 4;

/// Adds a node's rows to a histogram with `COPIES` of each bin, or takes them from it if `SIGN` is -1.
#[inline(never)]
pub fn count_rows<C: Criterion, const SIGN: i64, const COPIES: usize>(
    bins: &mut [CellOf<C>],
    feature: &Feature,
    node: &NodeRows<C>,
) {
    // A copy, which the compiler knows that writing to the bins cannot change.
    let criterion = node.criterion.clone();
    let width = criterion.width();
    let mut turn = 0;
    with_ranks!(&feature.ranks, rank_of => {
        let read = move |id| rank_of(id) as usize;
        batched_pairs::<UNROLLED, _, _, _>((&node.rows.ids, &node.samples), read, |rank, sample| {
            let start = (rank * COPIES + turn % COPIES) * width;
            criterion.count(&mut bins[start..start + width], sample, SIGN);
            turn += 1;
        })
    })
}
