//! Training columns as dense ranks. Built once, and shared by every tree grown on them.

mod rank;

use ndarray::{ArrayView1, ArrayView2, Axis};

use crate::error::{Result, require};
use crate::parallel::Workers;
use crate::table::{Floats, Table};
use rank::{Float, rank_column};

/// Rows are numbered in 31 bits, which leaves one for a flag.
pub const MAX_ROWS: usize = i32::MAX as usize;

/// Each row's position among a column's distinct values, in the narrowest type that holds it.
pub enum Ranks {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

/// Evaluates `$body` with `$slice` bound to the ranks, whatever their width.
macro_rules! with_ranks {
    ($ranks:expr, $slice:ident => $body:expr) => {
        match $ranks {
            $crate::data::Ranks::U8($slice) => $body,
            $crate::data::Ranks::U16($slice) => $body,
            $crate::data::Ranks::U32($slice) => $body,
        }
    };
}
pub(crate) use with_ranks;

/// The rank of `row`, widened.
#[inline]
pub fn rank_at<R: Copy + Into<u32>>(ranks: &[R], row: u32) -> u32 {
    ranks[row as usize].into()
}

/// A column's distinct known values in ascending order, in the precision that they came in.
pub enum Distinct {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

pub struct Feature {
    pub ranks: Ranks,
    distinct: Distinct,
    /// The rank of a missing value: one past that of the largest known value.
    pub missing_rank: u32,
    pub has_missing: bool,
    pub is_categorical: bool,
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
        match &self.distinct {
            Distinct::F32(values) => values.get(rank as usize).map_or(f64::NAN, |&value| value.into()),
            Distinct::F64(values) => values.get(rank as usize).copied().unwrap_or(f64::NAN),
        }
    }

    /// How many ranks have a value of at most `bound`.
    pub fn n_ranks_up_to(&self, bound: f64) -> u32 {
        match &self.distinct {
            Distinct::F32(values) => values.partition_point(|&value| f64::from(value) <= bound) as u32,
            Distinct::F64(values) => values.partition_point(|&value| value <= bound) as u32,
        }
    }

    #[inline]
    pub fn value(&self, row: u32) -> f64 {
        self.value_of_rank(with_ranks!(&self.ranks, ranks => rank_at(ranks, row)))
    }
}

impl Dataset {
    /// `categorical` lists the columns that hold level codes.
    pub fn new(table: &Table, categorical: &[usize], workers: &Workers) -> Result<Self> {
        let n_rows = table.n_rows();
        require(n_rows > 0 && table.n_columns() > 0, "X needs at least one row and one column.")?;
        require(n_rows <= MAX_ROWS, "X has more than 2,147,483,647 rows, which is the limit.")?;
        let mut features = match table {
            Table::F32(matrix) => rank_matrix(*matrix, workers)?,
            Table::F64(matrix) => rank_matrix(*matrix, workers)?,
            Table::Columns { columns, .. } => workers.map(columns, |column| match column {
                Some(Floats::F32(values)) => Ok(rank_view(*values)),
                Some(Floats::F64(values)) => Ok(rank_view(*values)),
                None => Ok(rank_column(&vec![f32::NAN; n_rows])),
            })?,
        };
        categorical.iter().for_each(|&index| features[index].is_categorical = true);
        Ok(Self { n_rows, features })
    }

    /// One row, as the routing rule reads it.
    pub fn row(&self, row: u32) -> impl Fn(usize) -> f64 {
        move |feature| self.features[feature].value(row)
    }
}

fn rank_view<F: Float>(column: ArrayView1<F>) -> Feature {
    column.to_slice().map_or_else(|| rank_column(&column.to_vec()), rank_column)
}

fn rank_matrix<F: Float>(matrix: ArrayView2<F>, workers: &Workers) -> Result<Vec<Feature>> {
    // A block is at most a cache line of each row, and narrow enough that every thread gets some.
    let block_width = (matrix.ncols() / 4).clamp(1, 64 / size_of::<F>());
    let blocks = workers.map(matrix.axis_chunks_iter(Axis(1), block_width), |block| {
        let rank = |column: &[F]| workers.check().map(|()| rank_column(column));
        match block.t().to_slice() {
            Some(columns) => columns.chunks(block.nrows()).map(rank).collect::<Result<Vec<_>>>(),
            None => transposed(block).into_iter().map(|column| rank(&column)).collect(),
        }
    })?;
    Ok(blocks.into_iter().flatten().collect())
}

/// The columns of `block`, read a tile at a time so that each cache line is fetched once.
fn transposed<F: Float>(block: ArrayView2<F>) -> Vec<Vec<F>> {
    const TILE_ROWS: usize = 128;
    let mut columns = Vec::from_iter((0..block.ncols()).map(|_| Vec::with_capacity(block.nrows())));
    for tile in block.axis_chunks_iter(Axis(0), TILE_ROWS) {
        for (index, column) in columns.iter_mut().enumerate() {
            let values = tile.column(index);
            column.extend((0..values.len()).map(|row| values[row]));
        }
    }
    columns
}
