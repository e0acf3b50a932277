//! Bins whose edges are agreed in advance, for a table that lies on several machines.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::sync::Arc;

use super::bins::bin_ends;
use super::ranks::{narrowed, rank_column};
use super::table::Floats;
use super::{Distinct, Feature, Ranks};
use crate::model::rule::{Rule, margin_of};
use crate::util::numeric::midpoint;

/// The least and the largest value of each bin. Those of an empty bin are the wrong way round.
pub type Extents = Vec<[f64; 2]>;

/// The edges of at most `max_bins` bins of about equal weight. A value's bin is the number of edges below it.
pub fn quantile_edges(sample: &[f64], weights: Option<&[f64]>, max_bins: usize) -> Vec<f64> {
    let feature = rank_column(sample);
    let mut masses = vec![0.0; feature.missing_rank as usize + 1];
    (0..sample.len())
        .for_each(|row| masses[feature.rank(row as u32) as usize] += weights.map_or(1.0, |it| it[row]));
    masses.pop();
    let mut ends = if masses.len() > max_bins {
        bin_ends(&masses, max_bins)
    } else {
        (1..=feature.missing_rank).collect()
    };
    ends.pop();
    ends.into_iter().map(|end| midpoint(feature.value_of_rank(end - 1), feature.value_of_rank(end))).collect()
}

/// Each row's bin in one column, with missing values after the last. `None` if one is not allowed for.
pub fn binned(column: Floats, edges: &[f64], has_missing: bool) -> Option<(Ranks, Extents)> {
    const LANES: usize = 8;
    let (n_rows, missing) = (column.n_rows(), edges.len() + 1);
    // With a power of two of edges, every search takes the same steps, and several can go in lockstep.
    let mut padded = edges.to_vec();
    padded.resize(missing.next_power_of_two(), f64::INFINITY);
    let (mut extents, mut bins) =
        (vec![[f64::INFINITY, f64::NEG_INFINITY]; missing + 1], Vec::with_capacity(n_rows));
    for first in (0..n_rows).step_by(LANES) {
        // Adding 0 turns -0 into 0.
        let values: [f64; LANES] = from_fn(|lane| column.value((first + lane).min(n_rows - 1)) + 0.0);
        let mut found = [0; LANES];
        for step in (0..padded.len().ilog2()).rev().map(|bit| 1 << bit) {
            for (bin, value) in found.iter_mut().zip(values) {
                *bin += select_unpredictable(padded[*bin + step - 1] < value, step, 0);
            }
        }
        for (bin, value) in found.into_iter().zip(values).take(n_rows - first) {
            let bin = select_unpredictable(value.is_nan(), missing, bin);
            let [least, largest] = &mut extents[bin];
            if !(*least..=*largest).contains(&value) {
                (*least, *largest) = (least.min(value), largest.max(value));
            }
            bins.push(bin as u32);
        }
    }
    extents.pop();
    let is_expected = has_missing || !bins.contains(&(missing as u32));
    is_expected.then(|| (narrowed(bins.into_iter(), missing + usize::from(has_missing)), extents))
}

impl Feature {
    /// For counting and routing by rank. It does not know its values.
    pub fn of_ranks(ranks: Ranks, n_bins: usize, has_missing: bool) -> Self {
        Self { ranks, missing_rank: n_bins as u32, has_missing, ..rank_column::<f64>(&[0.0]) }
    }

    /// For searching histograms. It has no rows.
    pub fn of_bins(edges: &[f64], extents: &[[f64; 2]], has_missing: bool) -> Self {
        // An empty bin gets a value that would fall in it, so that the values still ascend.
        let past_edges = edges.last().map_or(0.0, |last| last.next_up());
        let filled = extents.iter().zip(edges.iter().chain([&past_edges]));
        let (least, largest): (Vec<_>, _) = filled
            .map(|(&[least, largest], &edge)| if least <= largest { (least, largest) } else { (edge, edge) })
            .unzip();
        Self {
            distinct: Arc::new(Distinct::F64(largest)),
            least: Some(least.into()),
            ..Self::of_ranks(Ranks::U8(Vec::new()), extents.len(), has_missing)
        }
    }

    /// Moves a threshold that lies inside a bin to just below that bin, so that a row's bin decides its branch.
    /// Such a bin has none of the node's rows, unless the threshold was drawn, but it may have held-out ones.
    pub fn between_bins(&self, rule: &mut Rule) {
        let Rule::Threshold { at, margin } = rule else { return };
        let above = self.n_ranks_up_to(*at);
        if (1..self.missing_rank).contains(&above)
            && let [low, high] = self.neighbours([above - 1, above])
            && high <= *at
        {
            *at = midpoint(low, high);
            *margin = margin_of(*at, low, high);
        }
    }
}
