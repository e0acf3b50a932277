//! Packing adjacent features with few values, such as flags, into one byte a row. Used only by boosting.

use std::sync::Arc;

use super::{Dataset, Feature, Ranks};

/// A feature's rank is `code / stride % n_ranks`. Features that are packed together share `codes`.
pub struct Joint {
    pub codes: Arc<[u8]>,
    pub n_codes: usize,
    pub stride: usize,
}

impl Dataset {
    /// Packs each run of adjacent features that has at most 256 combinations of ranks.
    pub fn join(&mut self) {
        let mut rest = self.features.as_mut_slice();
        while !rest.is_empty() {
            let combinations = rest.iter().scan(1, |product, feature| {
                *product *= bytes(feature).map(|_| feature.n_ranks())?;
                (*product <= 256).then_some(())
            });
            let len = combinations.count().max(1);
            let run = rest.split_off_mut(..len).expect("no more than there are");
            if len > 1 {
                join(run, self.n_rows);
            }
        }
    }
}

fn bytes(feature: &Feature) -> Option<&[u8]> {
    if let Ranks::U8(ranks) = &feature.ranks { Some(ranks) } else { None }
}

fn join(run: &mut [Feature], n_rows: usize) {
    let (mut codes, mut strides) = (vec![0; n_rows], vec![1]);
    for (at, feature) in run.iter().enumerate() {
        let (ranks, stride) = (bytes(feature).expect("a run of bytes"), strides[at]);
        // A stride of 256 wraps to 0, but only a constant feature can have it, and its rank is 0.
        codes.iter_mut().zip(ranks).for_each(|(code, rank)| *code += rank * stride as u8);
        strides.push(stride * feature.n_ranks());
    }
    let (codes, n_codes) = (Arc::from(codes), strides[run.len()]);
    for (feature, stride) in run.iter_mut().zip(strides) {
        feature.joint = Some(Joint { codes: Arc::clone(&codes), n_codes, stride });
    }
}
