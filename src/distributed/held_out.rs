//! Which rows early stopping holds out, decided with no view of the other partitions.

use crate::util::numeric::Random;

/// The rows of one class, or of a whole regression table.
#[derive(Clone, Copy)]
pub struct Stratum {
    pub n_rows: u64,
    /// Fewer than `n_rows`.
    pub n_held: u64,
    /// How many of its rows come before this partition.
    pub n_before: u64,
}

/// Each stratum's first row is kept, so that even the rarest class is trained on. Its other rows are cut into
/// `n_held` runs, and one row is drawn from each.
pub fn held_out(stratum_of_rows: &[u32], mut strata: Vec<Stratum>, seed: u64) -> Vec<bool> {
    let is_held = |&number: &u32| {
        let stratum = &mut strata[number as usize];
        let Stratum { n_rows, n_held, n_before } = *stratum;
        stratum.n_before += 1;
        if n_before == 0 || n_held == 0 {
            return false;
        }
        let (place, n_spare) = (n_before - 1, n_rows - 1);
        let run = place * n_held / n_spare;
        let [start, end] = [run, run + 1].map(|run| (run * n_spare).div_ceil(n_held));
        place == start + Random(seed).fork(number.into()).fork(run).below((end - start) as usize) as u64
    };
    stratum_of_rows.iter().map(is_held).collect()
}
