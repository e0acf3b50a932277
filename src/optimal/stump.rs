//! The best single split of a node, in plain code that honours the least rows of a leaf.

use super::loss::{Kind, Loss};
use super::sorted::{Column, Cut, Family, Subproblem};

/// The most levels of which every subset is tried. Beyond that, orders of the levels find the best, but for Gini.
pub fn max_exhaustive(loss: &Loss) -> usize {
    if let Kind::Gini = loss.kind { 12 } else { 7 }
}

pub struct Stump {
    pub objective: f64,
    pub column: usize,
    first: First,
}

/// The runs of the first branch.
enum First {
    Cut(Cut),
    Sorted(Vec<usize>),
}

impl Stump {
    pub fn is_first(&self, rows: &Subproblem, run: usize) -> bool {
        match &self.first {
            First::Cut(cut) => cut.is_first(&rows.column(self.column), run),
            First::Sorted(runs) => runs.binary_search(&run).is_ok(),
        }
    }
}

/// Keeps the best of the first branches that it is offered. A statistic here has one more cell, the row count.
pub struct Judge<'a> {
    loss: &'a Loss,
    total: &'a [f64],
    min_rows: f64,
    second: Vec<f64>,
    pub score: f64,
}

fn add(sums: &mut [f64], cells: &[f64], sign: f64) {
    sums.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += sign * cell);
}

/// `None` unless it has a lower objective than a leaf.
pub fn best(rows: &Subproblem, loss: &Loss, min_rows: usize) -> Option<Stump> {
    let (base, mut total) = loss.totals(&rows.rows);
    let to_beat = loss.score(&total) + loss.per_leaf;
    total.push(rows.rows.len() as f64);
    let (mut judge, mut best) = (Judge::new(loss, &total, min_rows, to_beat), None);
    for number in 0..rows.n_columns() {
        let column = rows.column(number);
        let found = if column.is_categorical() {
            let mut levels = vec![0.0; column.runs.len() * total.len()];
            let add_run = run_adder(&column, loss, &total);
            levels.chunks_mut(total.len()).enumerate().for_each(|(run, level)| add_run(level, run));
            judge.best_subset(&levels).map(First::Sorted)
        } else {
            judge.best_cut(&column, number as u32).map(First::Cut)
        };
        best = found.map(|first| (number, first)).or(best);
    }
    let objective = (base - judge.score).max(0.0) + 2.0 * loss.per_leaf;
    best.map(|(column, first)| Stump { objective, column, first })
}

/// A function that adds a run's rows to a statistic.
fn run_adder(column: &Column, loss: &Loss, total: &[f64]) -> impl Fn(&mut [f64], usize) {
    let add_listed = |cells: &mut [f64], runs| {
        let entries = column.entries_of(runs);
        entries.iter().for_each(|entry| loss.add_row(cells, entry.row as usize));
        cells[loss.n_cells] += entries.len() as f64;
    };
    let (mut listed, mut unlisted) = (vec![0.0; total.len()], total.to_vec());
    add_listed(&mut listed, 0..column.runs.len());
    add(&mut unlisted, &listed, -1.0);
    move |cells, run| {
        if column.unlisted == Some(run) {
            add(cells, &unlisted, 1.0)
        } else {
            add_listed(cells, run..run + 1)
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(loss: &'a Loss, total: &'a [f64], min_rows: usize, to_beat: f64) -> Self {
        Self { loss, total, min_rows: min_rows as f64, second: total.to_vec(), score: to_beat }
    }

    /// Whether it is the best so far.
    #[inline]
    fn offer(&mut self, first: &[f64]) -> bool {
        let (loss, n_cells) = (self.loss, self.loss.n_cells);
        self.second
            .iter_mut()
            .zip(self.total)
            .zip(first)
            .for_each(|((second, total), first)| *second = total - first);
        let score = loss.score(&first[..n_cells]) + loss.score(&self.second[..n_cells]);
        let is_best =
            score > self.score + loss.tolerance && first[n_cells].min(self.second[n_cells]) >= self.min_rows;
        self.score = if is_best { score } else { self.score };
        is_best
    }

    fn best_cut(&mut self, column: &Column, number: u32) -> Option<Cut> {
        let (add_run, mut best) = (run_adder(column, self.loss, self.total), None);
        column.visit_chains(|family, numbers| {
            let (mut first, is_missing_first) = (vec![0.0; self.total.len()], family == Family::MissingFirst);
            if is_missing_first {
                add_run(&mut first, column.n_known);
            }
            for (run, at) in numbers.enumerate() {
                add_run(&mut first, run);
                best = self.offer(&first).then_some(Cut { column: number, family, number: at }).or(best);
            }
        });
        best
    }

    /// `levels` has each level's statistic in turn. Gives those of the first branch, if some subset is the best so far.
    pub fn best_subset(&mut self, levels: &[f64]) -> Option<Vec<usize>> {
        let (loss, width, mut best) = (self.loss, self.total.len(), None);
        let (n_levels, level) = (levels.len() / width, |at: usize| &levels[at * width..][..width]);
        let mut first = vec![0.0; width];
        if n_levels <= max_exhaustive(loss) {
            for (bits, changed, is_added) in gray_code(n_levels) {
                add(&mut first, level(changed), if is_added { 1.0 } else { -1.0 });
                if self.offer(&first) {
                    best = Some((0..n_levels).filter(|at| bits >> at & 1 == 1).collect());
                }
            }
            return best;
        }
        best = (0..n_levels).filter(|&at| self.offer(level(at))).fold(None, |_, at| Some(vec![at]));
        let mut try_order = |key: &dyn Fn(&[f64]) -> f64| {
            let cells = |at: usize| &level(at)[..loss.n_cells];
            let mut order =
                Vec::from_iter((0..n_levels).map(|at| (key(cells(at)) / loss.weight(cells(at)), at)));
            order.sort_by(|first, second| first.0.total_cmp(&second.0));
            first.fill(0.0);
            let mut n_best = 0;
            for (len, &(_, at)) in (1..n_levels).zip(&order) {
                add(&mut first, level(at), 1.0);
                n_best = if self.offer(&first) { len } else { n_best };
            }
            if n_best > 0 {
                best.insert(order[..n_best].iter().map(|it| it.1).collect()).sort_unstable();
            }
        };
        match loss.kind {
            Kind::SquaredError => try_order(&|cells| cells[1]),
            Kind::Gini => (0..loss.n_cells).for_each(|class| try_order(&|cells| cells[class])),
            // Once the two labels are chosen, each level takes the one that saves more.
            Kind::Error { .. } => {
                for (one, other) in (0..loss.n_cells).flat_map(|one| (0..one).map(move |other| (one, other)))
                {
                    try_order(&|cells| loss.saving(cells, one) - loss.saving(cells, other));
                }
            }
        }
        best
    }
}

/// Each subset without the last level, with the one level in which it differs from the previous, and whether it gained it.
#[inline(always)]
pub fn gray_code(n_levels: usize) -> impl Iterator<Item = (usize, usize, bool)> {
    (1..1usize << n_levels.saturating_sub(1)).map(|step| {
        let (bits, changed) = (step ^ step >> 1, step.trailing_zeros() as usize);
        (bits, changed, bits >> changed & 1 == 1)
    })
}
