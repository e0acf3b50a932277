//! Counting several features' histograms in one pass over a node's rows, which is most of boosting's work.

use smallvec::SmallVec;

use super::{Column, HistogramRule, NodeRows, View};
use crate::data::{Feature, Ranks};
use crate::impurity::{Cell, CellOf, Criterion, Sample};

/// More tables than this would spill from the first-level cache.
const MAX_FEATURES: usize = 6;
/// Rows are counted in the bits above the hessian's, so that one vector addition counts a sample.
const ROW_SHIFT: u32 = 47;
/// So many rows, of hessians below 2^31, overflow neither part.
const BLOCK_ROWS: usize = 1 << 15;

type Table = [[i64; 2]; 256];

/// How many of `n_columns` a thread should take at a time.
pub fn group_len<C: Criterion>(n_columns: usize, n_threads: usize) -> usize {
    let n_groups = n_columns.div_ceil(MAX_FEATURES).next_multiple_of(n_threads);
    if C::IS_BOOSTING { n_columns.div_ceil(n_groups.max(1)).max(1) } else { 1 }
}

/// Builds those of a group's absent views that are histograms of bytes, if the criterion is boosting's.
#[inline]
pub fn count_together<C: Criterion>(
    group: &mut [Column<C>],
    features: &[Feature],
    node: &NodeRows<C>,
    rule: HistogramRule,
) {
    if !C::IS_BOOSTING {
        return;
    }
    let wanted = group.iter_mut().filter_map(|column| {
        let feature = &features[column.feature];
        let (View::Absent, Ranks::U8(ranks)) = (&column.view, &feature.ranks) else { return None };
        rule.applies(&node.criterion, feature, node.rows.len()).then(|| {
            column.view = View::Histogram(vec![Default::default(); 3 * feature.n_ranks()]);
            let View::Histogram(bins) = &mut column.view else { unreachable!() };
            (ranks.as_slice(), bins.as_mut_slice())
        })
    });
    let mut wanted = SmallVec::<[_; MAX_FEATURES]>::from_iter(wanted);
    match wanted.len() {
        0 => {}
        1 => count::<C, 1>(&mut wanted, node),
        2 => count::<C, 2>(&mut wanted, node),
        3 => count::<C, 3>(&mut wanted, node),
        4 => count::<C, 4>(&mut wanted, node),
        5 => count::<C, 5>(&mut wanted, node),
        _ => count::<C, MAX_FEATURES>(&mut wanted, node),
    }
}

#[inline(never)]
fn count<C: Criterion, const N: usize>(wanted: &mut [(&[u8], &mut [CellOf<C>])], node: &NodeRows<C>) {
    assert_eq!(wanted.len(), N);
    // Of one length, so that a row is checked against it once.
    let n_rows = wanted[0].0.len();
    let ranks: [&[u8]; N] = std::array::from_fn(|at| &wanted[at].0[..n_rows]);
    for (ids, samples) in node.rows.ids.chunks(BLOCK_ROWS).zip(node.samples.chunks(BLOCK_ROWS)) {
        let mut tables: [Table; N] = [[[0; 2]; 256]; N];
        // The compiler adds a pair as one vector only if it can read it as one.
        let mut pairs = [[0; 2]; 128];
        for (ids, samples) in ids.chunks(pairs.len()).zip(samples.chunks(pairs.len())) {
            for (pair, sample) in pairs.iter_mut().zip(samples) {
                *pair = [sample.label(), sample.weight() + (1 << ROW_SHIFT)];
            }
            for (&id, &pair) in ids.iter().zip(&pairs) {
                for (table, rank) in tables.iter_mut().zip(ranks.map(|ranks| ranks[id as usize])) {
                    let cells = &mut table[usize::from(rank)];
                    *cells = [cells[0] + pair[0], cells[1] + pair[1]];
                }
            }
        }
        for ((_, bins), table) in wanted.iter_mut().zip(&tables) {
            for (bin, &[label, packed]) in bins.as_chunks_mut::<3>().0.iter_mut().zip(table) {
                bin[0] += Cell::narrow(label);
                bin[1] += Cell::narrow(packed & ((1 << ROW_SHIFT) - 1));
                bin[2] += Cell::narrow(packed >> ROW_SHIFT);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::data::Dataset;
    use crate::impurity::{Gradient, Gradients};
    use crate::numeric::Random;
    use crate::parallel::INLINE;
    use crate::rows::Rows;
    use crate::table::Table;
    use crate::view::histogram;

    #[test]
    fn counting_together_equals_counting_apart_with_the_largest_samples() {
        let (n_rows, mut random) = (2 * BLOCK_ROWS + 77, Random(0));
        let matrix =
            Array2::from_shape_fn((n_rows, MAX_FEATURES), |(_, at)| random.below(1 + 51 * at) as f32);
        let data = Dataset::new(&Table::F32(matrix.view()), &[], &INLINE).unwrap();
        let samples = Vec::from_iter(
            (0..n_rows).map(|_| Gradient::new(1 - random.below(1 << 30) as i64, i32::MAX.into(), 1.0)),
        );
        let released = &Default::default();
        let criterion =
            Gradients { samples: &samples, descent_scale: 1.0, hessian_scale: 1.0, penalty: 0.0, released };
        let rows = Rows::whole((1..n_rows as u32).collect());
        let node = NodeRows { total: criterion.zero(), criterion, rows, samples: samples[1..].to_vec() };
        for len in 1..=MAX_FEATURES {
            let mut group = Vec::from_iter((0..len).map(Column::new));
            count_together(&mut group, &data.features, &node, HistogramRule::FASTEST);
            for (column, feature) in group.iter().zip(&data.features) {
                assert!(matches!(&column.view, View::Histogram(bins) if *bins == histogram(feature, &node)));
            }
        }
    }
}
