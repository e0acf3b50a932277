//! A shard's encoded gradients for one round, and their histograms.

use super::node_ranges::{count, histograms_in};
use crate::data::Dataset;
use crate::ensemble::boost::gradients::{FixedPoint, RoundGradients};
use crate::error::Result;
use crate::histogram::RowMajor;
use crate::impurity::{Gradient, Gradients, Sample, second_moments};
use crate::node_index::{Counted, NodeRows};
use crate::util::parallel::INLINE;
use crate::util::totals::Totals;

/// The cells of a statistic of `Gradients`.
const WIDTH: usize = 3;

/// Its memory is reused from round to round.
#[derive(Default)]
pub struct Samples {
    scales: Vec<FixedPoint>,
    /// For each score, one of these has a sample for each training row.
    narrow: Vec<Vec<Gradient<i32>>>,
    wide: Vec<Vec<Gradient<i64>>>,
    row_major: Option<RowMajor>,
}

impl Samples {
    /// How each score is encoded. Empty between rounds.
    pub fn scales(&self) -> &[FixedPoint] {
        &self.scales
    }

    pub fn begin_round(&mut self, scales: &[FixedPoint]) {
        self.scales = scales.to_vec();
        self.narrow.resize_with(scales.len(), Vec::new);
        self.wide.resize_with(scales.len(), Vec::new);
        self.narrow.iter_mut().for_each(Vec::clear);
        self.wide.iter_mut().for_each(Vec::clear);
    }

    /// Adds the next rows.
    pub fn extend(&mut self, gradients: &RoundGradients) -> Result<()> {
        for (score, &scale) in self.scales.iter().enumerate() {
            match scale.is_wide {
                true => self.wide[score].extend(gradients.wide(score, scale, &INLINE)?),
                false => self.narrow[score].extend(gradients.narrow(score, scale, &INLINE)?),
            }
        }
        Ok(())
    }

    pub fn end_round(&mut self, data: &Dataset) {
        // Only for a shard that has stayed in memory. One that is often spilled to disk would not repay it.
        if std::mem::take(&mut self.scales).first().is_some_and(|scale| !scale.is_wide) {
            self.row_major.get_or_insert_with(|| RowMajor::new(data));
        }
    }

    /// The cells of `Counted` for these rows.
    pub fn count(&self, data: &Dataset, score: usize, ids: &[u32]) -> Totals {
        let (mut sums, mut features) =
            (vec![0; Counted::n_cells(data, WIDTH)], Vec::from_iter(0..data.features.len()));
        let histograms = &mut histograms_in(&mut sums, data, WIDTH);
        // Only the search of levels needs them.
        let mut moments =
            Moments { sums: [0; 3], are_wanted: data.features.iter().any(|it| it.is_categorical) };
        let narrow = &self.narrow[score];
        if self.scales[score].is_wide {
            count_columns((data, &features), &self.wide[score], ids, histograms, |it| moments.add(it));
        } else if let Some(row_major) = &self.row_major {
            row_major.count((data, narrow), ids, histograms, |it| moments.add(it));
            features.retain(|&feature| !row_major.has(feature));
            count_columns(
                (data, &features),
                narrow,
                if features.is_empty() { &[] } else { ids },
                histograms,
                |_| {},
            );
        } else {
            count_columns((data, &features), narrow, ids, histograms, |it| moments.add(it));
        }
        sums.extend(Counted::cells_of_moments(moments.sums));
        Totals { sums, maxima: Vec::new() }
    }
}

struct Moments {
    sums: [i128; 3],
    are_wanted: bool,
}

impl Moments {
    fn add(&mut self, samples: &[impl Sample]) {
        if self.are_wanted {
            self.sums.iter_mut().zip(second_moments(samples)).for_each(|(sum, more)| *sum += more);
        }
    }
}

fn count_columns<S: Sample<Cell = i64>>(
    columns: (&Dataset, &[usize]),
    samples: &[S],
    ids: &[u32],
    histograms: &mut [&mut [i64]],
    mut visit: impl FnMut(&[S]),
) {
    count(columns, ids, histograms, &mut NodeRows::empty(Gradients::for_counting(samples)), |block| {
        block.samples.clear();
        block.samples.extend(block.rows.ids.iter().map(|&id| samples[id as usize]));
        visit(&block.samples);
    });
}
