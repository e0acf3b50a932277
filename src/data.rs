//! Training columns with each value replaced by its rank. Built once, and shared by every tree of a fit.

mod bins;
pub mod edges;
mod joint;
mod ordinal;
mod ranks;
pub mod rows;
pub mod table;
pub mod targets;

use std::sync::{Arc, OnceLock};

use ndarray::{ArrayView1, ArrayView2, Axis};

use crate::data::table::{Floats, Sparse, Table};
use crate::error::{Result, require};
use crate::util::batched_loads::mapped;
use crate::util::memory::require_room;
use crate::util::parallel::Workers;
use joint::Joint;
use ranks::{Float, rank_column};

/// Rows are numbered in 31 bits, which leaves one for a flag.
pub const MAX_ROWS: usize = i32::MAX as usize;

/// Ranks are grouped into this many buckets, so that a bucket's number fits in a byte.
pub const N_BUCKETS: usize = 256;

const MAX_COLUMNS: usize = 1 << 24;

/// Each row's position among a column's distinct values, in the narrowest type that holds it.
pub enum Ranks {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    Sparse(SparseRanks),
}

/// The rows that are not zero, in ascending order, and their ranks.
pub struct SparseRanks {
    pub rows: Vec<u32>,
    pub ranks: Vec<u32>,
    pub zero_rank: u32,
}

/// Evaluates `$body` with `$rank_of` bound to a function from a row to its rank, compiled for each layout.
macro_rules! with_ranks {
    ($ranks:expr, $rank_of:ident => $body:expr) => {
        match $ranks {
            $crate::data::Ranks::U8(ranks) => with_ranks!(@ $crate::data::dense(ranks), $rank_of, $body),
            $crate::data::Ranks::U16(ranks) => with_ranks!(@ $crate::data::dense(ranks), $rank_of, $body),
            $crate::data::Ranks::U32(ranks) => with_ranks!(@ $crate::data::dense(ranks), $rank_of, $body),
            $crate::data::Ranks::Sparse(ranks) => with_ranks!(@ |row| ranks.of(row), $rank_of, $body),
        }
    };
    (@ $function:expr, $rank_of:ident, $body:expr) => {{
        let $rank_of = $function;
        $body
    }};
}
pub(crate) use with_ranks;

#[inline]
pub fn dense<R: Copy + Into<u32>>(ranks: &[R]) -> impl Fn(u32) -> u32 + Copy {
    move |row| ranks[row as usize].into()
}

impl SparseRanks {
    pub fn of(&self, row: u32) -> u32 {
        self.rows.binary_search(&row).map_or(self.zero_rank, |at| self.ranks[at])
    }
}

/// A column's distinct known values in ascending order, in the precision that they came in.
pub enum Distinct {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

pub struct Feature {
    pub ranks: Ranks,
    /// The value of each rank. After binning, the largest value of each bin, and `least` has the smallest.
    distinct: Arc<Distinct>,
    least: Option<Arc<[f64]>>,
    /// The rank of a missing value: one past that of the largest known value.
    pub missing_rank: u32,
    pub has_missing: bool,
    pub is_categorical: bool,
    /// For an ordinal feature, each level code's rank. Its `distinct` are the codes, and need not ascend.
    places: Option<Arc<[u32]>>,
    pub joint: Option<Joint>,
    buckets: OnceLock<Vec<u8>>,
}

pub struct Dataset {
    pub n_rows: usize,
    pub features: Vec<Feature>,
}

impl Feature {
    pub fn n_ranks(&self) -> usize {
        self.missing_rank as usize + usize::from(self.has_missing)
    }

    #[inline]
    pub fn value_of_rank(&self, rank: u32) -> f64 {
        match &*self.distinct {
            Distinct::F32(values) => values.get(rank as usize).map_or(f64::NAN, |&value| value.into()),
            Distinct::F64(values) => values.get(rank as usize).copied().unwrap_or(f64::NAN),
        }
    }

    /// How many ranks have a value of at most `bound`.
    pub fn n_ranks_up_to(&self, bound: f64) -> u32 {
        match &*self.distinct {
            Distinct::F32(values) => values.partition_point(|&value| f64::from(value) <= bound) as u32,
            Distinct::F64(values) => values.partition_point(|&value| value <= bound) as u32,
        }
    }

    /// Maps a rank to one of `N_BUCKETS` ranges of about equal length. Needs more than `N_BUCKETS` ranks.
    #[inline]
    pub fn bucket_of_rank(&self) -> impl Fn(u32) -> u8 + Copy {
        let per_rank = ((N_BUCKETS as u64) << 48) / self.n_ranks() as u64;
        move |rank| ((u64::from(rank) * per_rank) >> 48) as u8
    }

    /// Each row's bucket, computed on first use. Only for dense `U16` or `U32` ranks.
    pub fn buckets(&self) -> &[u8] {
        self.buckets.get_or_init(|| {
            let bucket = self.bucket_of_rank();
            match &self.ranks {
                Ranks::U16(ranks) => ranks.iter().map(|&rank| bucket(rank.into())).collect(),
                Ranks::U32(ranks) => ranks.iter().map(|&rank| bucket(rank)).collect(),
                Ranks::U8(_) | Ranks::Sparse(_) => unreachable!(),
            }
        })
    }

    /// The rank of the rows that a sparse feature does not store.
    pub fn zero_rank(&self) -> Option<u32> {
        if let Ranks::Sparse(ranks) = &self.ranks { Some(ranks.zero_rank) } else { None }
    }

    /// The values on either side of a cut between two ranks.
    pub fn neighbours(&self, [low, high]: [u32; 2]) -> [f64; 2] {
        [
            self.value_of_rank(low),
            self.least.as_ref().map_or(self.value_of_rank(high), |least| least[high as usize]),
        ]
    }

    #[inline]
    pub fn rank(&self, row: u32) -> u32 {
        with_ranks!(&self.ranks, rank_of => rank_of(row))
    }

    #[inline]
    pub fn value(&self, row: u32) -> f64 {
        self.value_of_rank(self.rank(row))
    }
}

impl Dataset {
    /// `categorical` lists the columns that hold level codes.
    pub fn new(table: &Table, categorical: &[usize], workers: &Workers) -> Result<Self> {
        let n_rows = table.n_rows();
        check_shape(table)?;
        let mut features = match table {
            Table::F32(matrix) => rank_matrix(*matrix, workers)?,
            Table::F64(matrix) => rank_matrix(*matrix, workers)?,
            _ => workers.map(0..table.n_columns(), |index| {
                Ok(match (table.column(index), table) {
                    (Some(Floats::F32(values)), _) => rank_view(values),
                    (Some(Floats::F64(values)), _) => rank_view(values),
                    (None, Table::Sparse { matrix, .. }) => rank_sparse(matrix, index)?,
                    (None, _) => rank_column(&vec![f32::NAN; n_rows]),
                })
            })?,
        };
        categorical.iter().for_each(|&index| features[index].is_categorical = true);
        Ok(Self { n_rows, features })
    }

    /// `ordinal` has each ordinal column, with its level codes in their order.
    pub fn with_orders(mut self, ordinal: &[(usize, Vec<u32>)]) -> Result<Self> {
        ordinal.iter().try_for_each(|(number, order)| self.order_levels(*number, order))?;
        Ok(self)
    }

    /// A copy of the rows `ids`, with their ranks unchanged. No feature may be sparse.
    pub fn of_rows(&self, ids: &[u32], workers: &Workers) -> Result<Self> {
        let features = workers.map(&self.features, |feature| {
            let ranks = match &feature.ranks {
                Ranks::U8(ranks) => Ranks::U8(gathered(ranks, ids)),
                Ranks::U16(ranks) => Ranks::U16(gathered(ranks, ids)),
                Ranks::U32(ranks) => Ranks::U32(gathered(ranks, ids)),
                Ranks::Sparse(_) => unreachable!(),
            };
            let (distinct, least) = (Arc::clone(&feature.distinct), feature.least.clone());
            Ok(Feature {
                ranks,
                distinct,
                least,
                places: feature.places.clone(),
                joint: None,
                buckets: OnceLock::new(),
                ..*feature
            })
        })?;
        Ok(Self { n_rows: ids.len(), features })
    }

    /// One row as a function from feature to value, the form that `Split::route` takes.
    pub fn row(&self, row: u32) -> impl Fn(usize) -> f64 {
        move |feature| self.features[feature].value(row)
    }
}

pub fn gathered<T: Copy>(by_row: &[T], ids: &[u32]) -> Vec<T> {
    mapped(ids, move |id| by_row[id as usize])
}

fn check_shape(table: &Table) -> Result<()> {
    require(table.n_rows() > 0 && table.n_columns() > 0, "X needs at least one row and one column.")?;
    require(table.n_rows() <= MAX_ROWS, "X has more than 2,147,483,647 rows, which is the limit.")?;
    require(table.n_columns() <= MAX_COLUMNS, "X has more than 16,777,216 columns, which is the limit.")
}

/// Fails unless there is memory to rank and index the table, while `n_trees` grow at once.
pub fn require_room_to_fit(table: &Table, n_trees: usize) -> Result<()> {
    const BYTES_PER_VALUE: usize = 16;
    const BYTES_PER_ROW: usize = 64;
    const BYTES_PER_COLUMN: usize = 3 * size_of::<Feature>();
    check_shape(table)?;
    let parts = [
        (table.n_values(), BYTES_PER_VALUE),
        (table.n_rows(), BYTES_PER_ROW * n_trees),
        (table.n_columns(), BYTES_PER_COLUMN),
    ];
    require_room(
        parts.into_iter().map(|(count, bytes)| count.saturating_mul(bytes)).fold(0, usize::saturating_add),
    )
}

fn rank_view<F: Float>(column: ArrayView1<F>) -> Feature {
    column.to_slice().map_or_else(|| rank_column(&column.to_vec()), rank_column)
}

fn rank_sparse(matrix: &Sparse, column: usize) -> Result<Feature> {
    /// With fewer rows than this for each stored value, dense ranks are faster and about as small.
    const MIN_ROWS_PER_VALUE: usize = 8;
    require(!matrix.is_by_row, "A sparse table must be compressed by column to be fitted.")?;
    let (n_rows, (rows, values)) = (matrix.shape.0, matrix.line(column));
    let stored = rows.iter().copied().zip(values.iter().copied()).filter(|&(_, value)| value != 0.0);
    if rows.len() * MIN_ROWS_PER_VALUE > n_rows {
        let mut column = vec![0.0; n_rows];
        stored.for_each(|(row, value)| column[row as usize] = value);
        return Ok(rank_column(&column));
    }
    let (rows, mut values): (Vec<u32>, Vec<f64>) = stored.unzip();
    values.push(0.0);
    let mut feature = rank_column(&values);
    let ranks = (0..rows.len() as u32).map(|at| feature.rank(at)).collect();
    feature.ranks = Ranks::Sparse(SparseRanks { zero_rank: feature.rank(rows.len() as u32), rows, ranks });
    Ok(feature)
}

fn rank_matrix<F: Float>(matrix: ArrayView2<F>, workers: &Workers) -> Result<Vec<Feature>> {
    // A block is at most two cache lines of each row, and narrow enough that every thread gets some.
    let block_width = matrix.ncols().div_ceil(workers.n_threads()).clamp(1, 128 / size_of::<F>());
    let blocks =
        workers.map(matrix.axis_chunks_iter(Axis(1), block_width), |block| match block.t().to_slice() {
            Some(columns) => workers.map(columns.chunks(block.nrows()), |column| Ok(rank_column(column))),
            None => workers.map(transposed(block), |column| Ok(rank_column(&column))),
        })?;
    Ok(blocks.into_iter().flatten().collect())
}

/// The columns of `block`, read a tile at a time so that each cache line is fetched once.
fn transposed<F: Float>(block: ArrayView2<F>) -> Vec<Vec<F>> {
    const TILE_ROWS: usize = 64;
    let mut columns = Vec::from_iter((0..block.ncols()).map(|_| Vec::with_capacity(block.nrows())));
    for tile in block.axis_chunks_iter(Axis(0), TILE_ROWS) {
        for (index, column) in columns.iter_mut().enumerate() {
            let values = tile.column(index);
            column.extend((0..values.len()).map(|row| values[row]));
        }
    }
    columns
}
