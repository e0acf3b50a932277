//! Gradient histograms of features whose ranks fit a byte, which is most of boosting's work.

use smallvec::{SmallVec, smallvec};

use super::{passes, zeros};
use crate::data::{Feature, Ranks};
use crate::impurity::{Cell, CellOf, Criterion, Sample};
use crate::node_index::{Column, NodeIndex, NodeRows};
use crate::util::simd::note_run;

/// More tables than this would not fit the L1 cache.
const MAX_TABLES: usize = 6;
/// With fewer rows, summing a joint table into each feature's histogram costs more than it saves.
const MIN_JOINT_ROWS: usize = 256;
/// The row count is packed above the hessian's bits, so that one SIMD addition counts a sample.
const ROW_SHIFT: u32 = 47;
/// This many rows, with hessians below 2^31, overflow neither packed field.
pub const BLOCK_ROWS: usize = 1 << 15;

pub type Table = [[i64; 2]; 256];

/// A feature's histogram, and its stride among the codes.
type Wanted<'a, C> = (&'a mut [CellOf<C>], usize);

/// A byte for each row of the table (one feature's rank, or a joint code of several), and its histograms.
struct Reading<'a, C: Criterion> {
    codes: &'a [u8],
    n_codes: usize,
    wanted: SmallVec<[Wanted<'a, C>; 2]>,
}

/// Builds a histogram for each of `columns` whose ranks are bytes. The samples must be `IS_GRADIENT_PAIR`.
#[inline]
pub fn count_gradients<'a, C: Criterion + 'a>(
    columns: impl Iterator<Item = &'a mut Column<C>>,
    features: &[Feature],
    node: &NodeRows<C>,
) {
    debug_assert!(C::Sample::IS_GRADIENT_PAIR);
    let mut readings = SmallVec::<[Reading<C>; MAX_TABLES]>::new();
    for column in columns {
        let feature = &features[column.feature];
        let Some((codes, n_codes, stride)) = codes_of(feature, node.rows.len() >= MIN_JOINT_ROWS) else {
            continue;
        };
        column.index = NodeIndex::Histogram(zeros(3 * feature.n_ranks()));
        let NodeIndex::Histogram(bins) = &mut column.index else { unreachable!() };
        let wanted = (bins.as_mut_slice(), stride);
        match readings.last_mut() {
            Some(last) if std::ptr::eq(last.codes, codes) => last.wanted.push(wanted),
            _ => readings.push(Reading { codes, n_codes, wanted: smallvec![wanted] }),
        }
    }
    if readings.is_empty() {
        return;
    }
    let tables = &mut [[[0; 2]; 256]; MAX_TABLES];
    for pass in passes(&mut readings, MAX_TABLES) {
        match pass.len() {
            1 => count::<C, 1>(pass, node, tables),
            2 => count::<C, 2>(pass, node, tables),
            3 => count::<C, 3>(pass, node, tables),
            4 => count::<C, 4>(pass, node, tables),
            5 => count::<C, 5>(pass, node, tables),
            _ => count::<C, MAX_TABLES>(pass, node, tables),
        }
    }
}

/// The byte of each row that holds the feature's rank, the number of such codes, and the rank's stride.
#[inline]
pub fn codes_of(feature: &Feature, may_be_joint: bool) -> Option<(&[u8], usize, usize)> {
    let Ranks::U8(ranks) = &feature.ranks else { return None };
    let joint = feature.joint.as_ref().filter(|_| may_be_joint);
    Some(joint.map_or((ranks, feature.n_ranks(), 1), |it| (&it.codes, it.n_codes, it.stride)))
}

#[inline(always)]
pub fn packed(sample: impl Sample) -> [i64; 2] {
    [sample.label(), sample.weight() + (1 << ROW_SHIFT)]
}

/// `tables` must be zero, and is left so.
#[inline(never)]
fn count<C: Criterion, const N: usize>(
    readings: &mut [Reading<C>],
    node: &NodeRows<C>,
    tables: &mut [Table; MAX_TABLES],
) {
    note_run("packed gradients");
    assert_eq!(readings.len(), N);
    // Equal lengths, so that each row needs one bounds check.
    let n_rows = readings[0].codes.len();
    let ranks: [&[u8]; N] = std::array::from_fn(|at| &readings[at].codes[..n_rows]);
    for (ids, samples) in node.rows.ids.chunks(BLOCK_ROWS).zip(node.samples.chunks(BLOCK_ROWS)) {
        // The compiler adds a pair in one SIMD instruction only if it can load the pair from memory.
        let mut pairs = [[0; 2]; 128];
        for (ids, samples) in ids.chunks(pairs.len()).zip(samples.chunks(pairs.len())) {
            for (pair, sample) in pairs.iter_mut().zip(samples) {
                *pair = packed(*sample);
            }
            for (&id, &pair) in ids.iter().zip(&pairs) {
                for (table, rank) in tables.iter_mut().zip(ranks.map(|ranks| ranks[id as usize])) {
                    let cells = &mut table[usize::from(rank)];
                    *cells = [cells[0] + pair[0], cells[1] + pair[1]];
                }
            }
        }
        for (reading, table) in readings.iter_mut().zip(&mut *tables) {
            let table = &mut table[..reading.n_codes];
            for (bins, stride) in &mut reading.wanted {
                unpack(table, *stride, bins.as_chunks_mut().0);
            }
            table.fill([0; 2]);
        }
    }
}

/// Adds a table to the histogram of a feature whose rank is `code / stride % n_ranks`.
#[inline(always)]
pub fn unpack<T: Cell>(table: &[[i64; 2]], stride: usize, bins: &mut [[T; 3]]) {
    let add = |bin: &mut [T; 3], [label, packed]: [i64; 2]| {
        bin[0] += T::narrow(label);
        bin[1] += T::narrow(packed & ((1 << ROW_SHIFT) - 1));
        bin[2] += T::narrow(packed >> ROW_SHIFT);
    };
    let sum = |run: &[[i64; 2]]| run.iter().fold([0; 2], |sums, it| [sums[0] + it[0], sums[1] + it[1]]);
    for cycle in table.chunks(stride * bins.len()) {
        match stride {
            1 => bins.iter_mut().zip(cycle).for_each(|(bin, &cells)| add(bin, cells)),
            _ => bins.iter_mut().zip(cycle.chunks(stride)).for_each(|(bin, run)| add(bin, sum(run))),
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::data::Dataset;
    use crate::data::rows::Rows;
    use crate::data::table::Table;
    use crate::histogram::histogram;
    use crate::impurity::{Gradient, Gradients};
    use crate::util::numeric::Random;
    use crate::util::parallel::INLINE;

    #[test]
    fn counting_together_equals_counting_apart_with_the_largest_samples() {
        let (n_rows, mut random) = (2 * BLOCK_ROWS + 77, Random(0));
        let n_values = [1, 52, 103, 154, 205, 256, 1, 2, 3, 2, 7, 16, 16, 1, 2, 200];
        let matrix =
            Array2::from_shape_fn((n_rows, n_values.len()), |(_, at)| random.below(n_values[at]) as f32);
        let mut data = Dataset::new(&Table::F32(matrix.view()), &[], &INLINE).unwrap();
        data.join();
        let strides = data.features.iter().map(|feature| feature.joint.as_ref().map_or(0, |it| it.stride));
        assert_eq!(Vec::from_iter(strides), [1, 1, 0, 0, 0, 1, 256, 1, 2, 6, 12, 1, 16, 256, 0, 0]);
        let samples = Vec::from_iter(
            (0..n_rows).map(|_| Gradient::<i32>::new(1 - random.below(1 << 30) as i64, i32::MAX.into(), 1.0)),
        );
        let rows = Rows::whole((1..n_rows as u32).collect());
        let node = NodeRows {
            rows,
            samples: samples[1..].to_vec(),
            ..NodeRows::empty(Gradients::for_counting(&samples))
        };
        for (len, step) in (1..=n_values.len()).flat_map(|len| [(len, 1), (len, 2)]) {
            let mut group = Vec::from_iter((0..len).step_by(step).map(Column::new));
            count_gradients(group.iter_mut(), &data.features, &node);
            for column in &group {
                let feature = &data.features[column.feature];
                assert!(
                    matches!(&column.index, NodeIndex::Histogram(bins) if *bins == histogram(feature, &node))
                );
            }
        }
    }
}
