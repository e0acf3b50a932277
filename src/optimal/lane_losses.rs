//! Each kind of `Loss` in SIMD lanes, and the choice of the narrowest that is exact.

use super::kernel::{Kernel, LaneKernel, Line};
use super::loss::{Kind, Loss};
use super::stump::{Judge, gray_code, max_exhaustive};
use crate::util::lanes::{Lanes, Number};

pub type Vector<L, const N: usize> = Lanes<N, <L as LaneLoss<N>>::Cell>;

pub trait LaneLoss<const N: usize>: Send + Sized {
    type Cell: Number;
    /// A statistic: a vector for each cell.
    type Sums: AsRef<[Vector<Self, N>]> + AsMut<[Vector<Self, N>]> + Clone;

    fn zero(&self) -> Self::Sums;

    /// What a row puts in the lanes that it is in.
    fn amount(&self, row: usize) -> Self::Cell;

    fn add_row(&self, sums: &mut [Vector<Self, N>], amounts: Vector<Self, N>, row: usize);

    /// The sum of both branches' scores.
    fn score(&self, first: &[Vector<Self, N>], total: &[Vector<Self, N>]) -> Vector<Self, N>;

    /// The best score of a subset of `levels`, which has each one's statistic in turn and may be overwritten.
    fn best_subset(&self, levels: &mut [Vector<Self, N>], total: &[Vector<Self, N>]) -> Vector<Self, N>;

    /// What the scores are subtracted from, given each lane's greatest loss.
    fn bases(
        &self,
        rows: &[u32],
        lines: &[Line<Vector<Self, N>>],
        total: &[Vector<Self, N>],
        greatest: Lanes<N>,
    ) -> Lanes<N>;
}

/// The one place that chooses a kernel for optimal trees.
pub fn kernel_for(loss: &Loss) -> Box<dyn Kernel + '_> {
    let Kind::Error { savings } = &loss.kind else {
        return match loss.kind {
            Kind::Gini => LaneKernel::<_, 8>::boxed(loss, Gini(loss)),
            _ => LaneKernel::<_, 8>::boxed(loss, SquaredError(loss)),
        };
    };
    if loss.n_cells == 2 {
        let lead =
            |class: u32| [1, 0].map(|label| loss.saving(&[f64::from(1 - class), f64::from(class)], label));
        let leads = [0, 1].map(lead).map(|[second, first]| second - first);
        let amounts = Vec::from_iter(
            loss.weights.iter().zip(&loss.classes).map(|(it, &class)| it * leads[class as usize]),
        );
        return if fits::<i16>(&amounts) {
            LaneKernel::<_, 32>::boxed(loss, TwoLabels::<i16>(narrowed(&amounts)))
        } else if fits::<i32>(&amounts) {
            LaneKernel::<_, 16>::boxed(loss, TwoLabels::<i32>(narrowed(&amounts)))
        } else {
            LaneKernel::<_, 8>::boxed(loss, TwoLabels(amounts))
        };
    }
    if savings.is_none() && fits::<i16>(&loss.weights) {
        LaneKernel::<_, 32>::boxed(loss, Labels::<i16>(loss, None))
    } else if savings.is_none() && fits::<i32>(&loss.weights) {
        LaneKernel::<_, 16>::boxed(loss, Labels::<i32>(loss, None))
    } else {
        LaneKernel::<_, 8>::boxed(loss, Labels(loss, savings.as_deref()))
    }
}

/// Whether the type holds the sum of every subset.
fn fits<T: Number>(amounts: &[f64]) -> bool {
    let ends = [f64::min, f64::max].map(|end| amounts.iter().map(|&amount| end(amount, 0.0)).sum());
    amounts.iter().chain(&ends).all(|&amount| T::from_f64(amount).to_f64() == amount)
}

fn narrowed<T: Number>(amounts: &[f64]) -> Vec<T> {
    amounts.iter().map(|&amount| T::from_f64(amount)).collect()
}

/// Errors with two classes. One cell is enough: how much more the second label saves than the first.
struct TwoLabels<T>(Vec<T>);

impl<T: Number, const N: usize> LaneLoss<N> for TwoLabels<T> {
    type Cell = T;
    type Sums = [Lanes<N, T>; 1];

    #[inline(always)]
    fn zero(&self) -> Self::Sums {
        [Lanes::all(T::default())]
    }

    #[inline(always)]
    fn amount(&self, row: usize) -> T {
        self.0[row]
    }

    #[inline(always)]
    fn add_row(&self, sums: &mut [Lanes<N, T>], amounts: Lanes<N, T>, _: usize) {
        sums[0] = sums[0] + amounts;
    }

    /// One branch takes the second label. The leaf's own score covers the case that both or neither do.
    #[inline(always)]
    fn score(&self, first: &[Lanes<N, T>], total: &[Lanes<N, T>]) -> Lanes<N, T> {
        first[0].max(total[0] - first[0])
    }

    #[inline(always)]
    fn best_subset(&self, levels: &mut [Lanes<N, T>], _: &[Lanes<N, T>]) -> Lanes<N, T> {
        let (mut score, zero) = (Lanes::all(T::default()), Lanes::all(T::default()));
        for level in levels {
            score = score + level.max(zero);
        }
        score
    }

    /// The loss of the first label: the sum of the positive amounts.
    #[inline(always)]
    fn bases(
        &self,
        _: &[u32],
        _: &[Line<Lanes<N, T>>],
        total: &[Lanes<N, T>],
        greatest: Lanes<N>,
    ) -> Lanes<N> {
        Lanes::from_fn(|lane| (greatest.0[lane] + total[0].0[lane].to_f64()) / 2.0)
    }
}

/// Errors with any number of classes, and the savings if there are costs.
struct Labels<'a, T>(&'a Loss, Option<&'a [T]>);

impl<T: Number> Labels<'_, T> {
    #[inline(always)]
    fn saving<const N: usize>(savings: &[T], cells: &[Lanes<N, T>], label: usize) -> Lanes<N, T> {
        let mut saving = Lanes::all(T::default());
        for class in 0..cells.len() {
            saving = saving + cells[class] * Lanes::all(savings[class * cells.len() + label]);
        }
        saving
    }
}

impl<T: Number, const N: usize> LaneLoss<N> for Labels<'_, T> {
    type Cell = T;
    type Sums = Vec<Lanes<N, T>>;

    #[inline(always)]
    fn zero(&self) -> Self::Sums {
        vec![Lanes::all(T::default()); self.0.n_cells]
    }

    #[inline(always)]
    fn amount(&self, row: usize) -> T {
        T::from_f64(self.0.weights[row])
    }

    #[inline(always)]
    fn add_row(&self, sums: &mut [Lanes<N, T>], amounts: Lanes<N, T>, row: usize) {
        let sum = &mut sums[self.0.classes[row] as usize];
        *sum = *sum + amounts;
    }

    #[inline(always)]
    fn score(&self, first: &[Lanes<N, T>], total: &[Lanes<N, T>]) -> Lanes<N, T> {
        let (mut scores, total) = ([Lanes::all(T::default()); 2], &total[..first.len()]);
        for label in 0..first.len() {
            let (own, all) = match self.1 {
                None => (first[label], total[label]),
                Some(savings) => (Self::saving(savings, first, label), Self::saving(savings, total, label)),
            };
            scores = [scores[0].max(own), scores[1].max(all - own)];
        }
        scores[0] + scores[1]
    }

    /// For each pair of labels, each level takes the one that saves more.
    #[inline(always)]
    fn best_subset(&self, levels: &mut [Lanes<N, T>], total: &[Lanes<N, T>]) -> Lanes<N, T> {
        let (n_labels, zero) = (total.len(), Lanes::all(T::default()));
        if let Some(savings) = self.1 {
            let mut cells = self.zero();
            for level in levels.chunks_mut(n_labels) {
                cells.copy_from_slice(level);
                for (label, saving) in level.iter_mut().enumerate() {
                    *saving = Self::saving(savings, &cells, label);
                }
            }
        }
        let mut best = zero;
        for one in 1..n_labels {
            for other in 0..one {
                let mut score = zero;
                for level in levels.chunks_exact(n_labels) {
                    score = score + level[one].max(level[other]);
                }
                best = best.max(score);
            }
        }
        best
    }

    #[inline(always)]
    fn bases(&self, _: &[u32], _: &[Line<Lanes<N, T>>], _: &[Lanes<N, T>], greatest: Lanes<N>) -> Lanes<N> {
        greatest
    }
}

/// `squares[0] / weights[0] + squares[1] / weights[1]`, by one division.
#[inline(always)]
fn ratios<const N: usize>(squares: [Lanes<N>; 2], weights: [Lanes<N>; 2], loss: &Loss) -> Lanes<N> {
    let least = Lanes::all(loss.least_weight);
    let (first, second) = (weights[0].max(least), weights[1].max(least));
    (squares[0] * second + squares[1] * first) / (first * second)
}

/// Tries every subset of a few levels. More are ordered, lane by lane.
#[inline(always)]
fn searched_subset<L: LaneLoss<N, Cell = f64>, const N: usize>(
    scorer: &L,
    loss: &Loss,
    levels: &[Lanes<N>],
    total: &[Lanes<N>],
) -> Lanes<N> {
    let (width, n_levels) = (total.len(), levels.len() / total.len());
    if n_levels > max_exhaustive(loss) {
        return ordered_subset(loss, levels, total);
    }
    let (mut first, mut best) = (scorer.zero(), Lanes::all(0.0));
    for (_, changed, is_added) in gray_code(n_levels) {
        let sign = Lanes::all(f64::from(2 * i32::from(is_added) - 1));
        for cell in 0..first.as_ref().len() {
            first.as_mut()[cell] = first.as_ref()[cell] + sign * levels[changed * width + cell];
        }
        best = best.max(scorer.score(first.as_ref(), total));
    }
    best
}

#[inline(never)]
fn ordered_subset<const N: usize>(loss: &Loss, levels: &[Lanes<N>], total: &[Lanes<N>]) -> Lanes<N> {
    Lanes::from_fn(|lane| {
        let of_lane = |vectors: &[Lanes<N>]| {
            let mut cells = Vec::with_capacity(2 * vectors.len());
            for statistic in vectors.chunks(total.len()) {
                cells.extend(statistic.iter().map(|vector| vector.0[lane]));
                cells.push(0.0);
            }
            cells
        };
        let total = of_lane(total);
        let mut judge = Judge::new(loss, &total, 0, 0.0);
        // Without the levels that this branch lacks, there may be few enough to try every subset.
        let levels = of_lane(levels);
        let present = levels.chunks(total.len()).filter(|level| loss.weight(level) > loss.least_weight);
        judge.best_subset(&Vec::from_iter(present.flatten().copied()));
        judge.score
    })
}

struct SquaredError<'a>(&'a Loss);

impl<const N: usize> LaneLoss<N> for SquaredError<'_> {
    type Cell = f64;
    type Sums = [Lanes<N>; 2];

    #[inline(always)]
    fn zero(&self) -> Self::Sums {
        [Lanes::all(0.0); 2]
    }

    #[inline(always)]
    fn amount(&self, row: usize) -> f64 {
        self.0.weights[row]
    }

    #[inline(always)]
    fn add_row(&self, sums: &mut [Lanes<N>], amounts: Lanes<N>, row: usize) {
        (sums[0], sums[1]) = (sums[0] + amounts, sums[1] + amounts * Lanes::all(self.0.numbers[row]));
    }

    #[inline(always)]
    fn score(&self, first: &[Lanes<N>], total: &[Lanes<N>]) -> Lanes<N> {
        let second = total[1] - first[1];
        ratios([first[1] * first[1], second * second], [first[0], total[0] - first[0]], self.0)
    }

    #[inline(always)]
    fn best_subset(&self, levels: &mut [Lanes<N>], total: &[Lanes<N>]) -> Lanes<N> {
        searched_subset(self, self.0, levels, total)
    }

    #[inline(always)]
    fn bases(&self, rows: &[u32], lines: &[Line<Lanes<N>>], _: &[Lanes<N>], _: Lanes<N>) -> Lanes<N> {
        let mut squares = Lanes::all(0.0);
        for &row in rows {
            squares = squares + lines[row as usize].0 * Lanes::all(self.0.numbers[row as usize].powi(2));
        }
        squares
    }
}

struct Gini<'a>(&'a Loss);

impl<const N: usize> LaneLoss<N> for Gini<'_> {
    type Cell = f64;
    type Sums = Vec<Lanes<N>>;

    #[inline(always)]
    fn zero(&self) -> Self::Sums {
        Labels(self.0, None).zero()
    }

    #[inline(always)]
    fn amount(&self, row: usize) -> f64 {
        self.0.weights[row]
    }

    #[inline(always)]
    fn add_row(&self, sums: &mut [Lanes<N>], amounts: Lanes<N>, row: usize) {
        Labels(self.0, None).add_row(sums, amounts, row)
    }

    #[inline(always)]
    fn score(&self, first: &[Lanes<N>], total: &[Lanes<N>]) -> Lanes<N> {
        let (mut squares, mut weights, total) =
            ([Lanes::all(0.0); 2], [Lanes::all(0.0); 2], &total[..first.len()]);
        for class in 0..first.len() {
            let (own, other) = (first[class], total[class] - first[class]);
            (squares, weights) = (
                [squares[0] + own * own, squares[1] + other * other],
                [weights[0] + own, weights[1] + other],
            );
        }
        ratios(squares, weights, self.0)
    }

    #[inline(always)]
    fn best_subset(&self, levels: &mut [Lanes<N>], total: &[Lanes<N>]) -> Lanes<N> {
        searched_subset(self, self.0, levels, total)
    }

    /// The weight.
    #[inline(always)]
    fn bases(&self, _: &[u32], _: &[Line<Lanes<N>>], _: &[Lanes<N>], greatest: Lanes<N>) -> Lanes<N> {
        greatest * Lanes::all(0.5)
    }
}
