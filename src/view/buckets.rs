//! A coarse histogram of a many-valued feature, and the rows of some of its buckets in order.

use super::NodeRows;
use crate::ahead::read_ahead;
use crate::data::{Feature, N_BUCKETS, with_ranks};
use crate::impurity::{CellOf, Criterion, Sample};
use crate::sort::{Entry, sort_entries};

/// For each bucket, the statistic of its rows whose label is not positive, and then that of the others.
pub fn buckets<C: Criterion>(feature: &Feature, node: &NodeRows<C>) -> Vec<CellOf<C>> {
    // A copy, which the compiler knows that writing to the bins cannot change.
    let (criterion, bucket_of) = (node.criterion.clone(), feature.buckets());
    let width = criterion.width();
    let mut bins = vec![Default::default(); 2 * N_BUCKETS * width];
    let cells = &mut bins[..2 * N_BUCKETS * width];
    let read = move |id: u32| usize::from(bucket_of[id as usize]);
    read_ahead::<8, _, _, _>((&node.rows.ids, &node.samples), read, |bucket, sample| {
        let half = 2 * bucket + usize::from(sample.label() > 0);
        criterion.count(&mut cells[half * width..][..width], sample, 1);
    });
    bins
}

/// As `sorted`, for the rows in the wanted buckets alone.
pub fn sorted_within(feature: &Feature, ids: &[u32], is_wanted: &[bool; N_BUCKETS]) -> Vec<Entry> {
    let bucket_of = feature.buckets();
    let wanted = ids.iter().zip(0..).filter(|&(&id, _)| is_wanted[usize::from(bucket_of[id as usize])]);
    let positions = Vec::from_iter(wanted.map(|(_, at)| at));
    // A loop of its own, so that many ranks can be on their way from memory at once.
    let mut entries = with_ranks!(&feature.ranks, rank_of => {
        Vec::from_iter(positions.iter().map(|&at| Entry::new(rank_of(ids[at as usize]), at)))
    });
    sort_entries(&mut entries, feature.n_ranks() as u32 - 1);
    entries
}
