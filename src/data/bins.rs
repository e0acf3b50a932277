//! Quantile binning, for boosting: adjacent ranks are merged so that histograms stay small.

use super::ranks::narrowed;
use super::{Dataset, Distinct, Feature, Ranks, SparseRanks, with_ranks};
use crate::error::Result;
use crate::util::parallel::Workers;

impl Dataset {
    /// Merges each numeric feature's values into at most `max_bins` ranks of about equal weight.
    pub fn bin(&mut self, max_bins: usize, weights: Option<&[f64]>, workers: &Workers) -> Result<()> {
        let n_rows = self.n_rows as u32;
        let total: f64 = weights.map_or(n_rows.into(), |weights| weights.iter().sum());
        let too_fine = self.features.iter_mut().filter(|feature| {
            !feature.is_categorical && !feature.is_ordinal() && feature.missing_rank as usize > max_bins
        });
        workers.map(too_fine, |feature| {
            let mut masses = vec![0.0; feature.missing_rank as usize + 1];
            let weight_of = |row: u32| weights.map_or(1.0, |weights| weights[row as usize]);
            match &feature.ranks {
                Ranks::Sparse(SparseRanks { rows, ranks, zero_rank }) => {
                    rows.iter().zip(ranks).for_each(|(&row, &rank)| masses[rank as usize] += weight_of(row));
                    masses[*zero_rank as usize] = (total - masses.iter().sum::<f64>()).max(0.0);
                }
                dense => with_ranks!(dense, rank_of => {
                    (0..n_rows).for_each(|row| masses[rank_of(row) as usize] += weight_of(row));
                }),
            }
            masses.pop();
            feature.merge(&bin_ends(&masses, max_bins), n_rows);
            Ok(())
        })?;
        Ok(())
    }
}

/// One past the last rank of each bin, given each rank's weight. A value with at least `1 / max_bins` of the
/// weight is heavy: it ends a bin, and the other values share the remaining bins evenly.
pub(super) fn bin_ends(masses: &[f64], max_bins: usize) -> Vec<u32> {
    let total: f64 = masses.iter().sum();
    let is_heavy = |mass: f64| mass * max_bins as f64 >= total;
    let mut n_heavy = masses.iter().filter(|&&mass| is_heavy(mass)).count();
    let mut light: f64 = masses.iter().filter(|&&mass| !is_heavy(mass)).sum();
    let (mut ends, mut in_bin) = (Vec::new(), 0.0);
    for (pair, end) in masses.windows(2).zip(1..) {
        let n_bins_left = max_bins - ends.len();
        let fair = light / n_bins_left.saturating_sub(n_heavy).max(1) as f64;
        if is_heavy(pair[0]) {
            n_heavy -= 1
        } else {
            in_bin += pair[0]
        }
        let is_full =
            is_heavy(pair[0]) || in_bin + pair[1] / 2.0 >= fair || is_heavy(pair[1]) && in_bin >= fair / 2.0;
        if is_full && n_bins_left > 1 {
            ends.push(end);
            light -= std::mem::take(&mut in_bin);
        }
    }
    ends.push(masses.len() as u32);
    ends
}

impl Feature {
    fn merge(&mut self, ends: &[u32], n_rows: u32) {
        let starts = [0].into_iter().chain(ends[..ends.len() - 1].iter().copied());
        let mut bin_of = Vec::with_capacity(self.missing_rank as usize + 1);
        ends.iter().zip(0..).for_each(|(&end, bin)| bin_of.resize(end as usize, bin));
        bin_of.push(ends.len() as u32);
        let n_ranks = ends.len() + usize::from(self.has_missing);
        let ranks = match &self.ranks {
            Ranks::Sparse(sparse) => {
                let zero_rank = bin_of[sparse.zero_rank as usize];
                let binned =
                    sparse.rows.iter().zip(&sparse.ranks).map(|(&row, &rank)| (row, bin_of[rank as usize]));
                let (rows, ranks) = binned.filter(|&(_, bin)| bin != zero_rank).unzip();
                Ranks::Sparse(SparseRanks { rows, ranks, zero_rank })
            }
            dense => {
                with_ranks!(dense, rank_of => narrowed((0..n_rows).map(|row| bin_of[rank_of(row) as usize]), n_ranks))
            }
        };
        self.least = Some(starts.map(|start| self.value_of_rank(start)).collect());
        self.distinct = Distinct::F64(ends.iter().map(|end| self.value_of_rank(end - 1)).collect()).into();
        (self.ranks, self.missing_rank) = (ranks, ends.len() as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_are_even_around_a_heavy_value() {
        assert_eq!(bin_ends(&[1.0; 12], 4), [3, 6, 9, 12]);
        assert_eq!(bin_ends(&[50.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], 4), [1, 3, 5, 7]);
        assert_eq!(bin_ends(&[1.0, 1.0, 1.0, 1.0, 50.0], 3), [2, 4, 5]);
    }
}
