//! A node's rows, sorted by each column, and the cuts of those columns.
//!
//! A column's commonest value is not listed, since its rows are all the others. So an indicator costs little.

use std::ops::Range;

use super::loss::Loss;
use crate::data::{Dataset, Feature, with_ranks};
use crate::error::Result;
use crate::grow::Training;
use crate::model::rule::Split;
use crate::split::Division;
use crate::util::parallel::Workers;

/// With more levels than this, only one level at a time is a candidate above the last split.
const MAX_SUBSET_LEVELS: u32 = 6;

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub row: u32,
    rank: u32,
}

/// The rows of one value.
#[derive(Clone, Copy, Default)]
pub struct Run {
    rank: u32,
    /// Where its entries end.
    pub end: u32,
    /// The greatest loss of its rows and of those before it.
    greatest: f64,
}

/// What is the same at every node.
#[derive(Clone, Copy)]
struct Facts {
    feature: usize,
    unlisted_rank: u32,
    missing_rank: u32,
    /// `MissingLast` for numbers.
    family: Family,
}

struct Span {
    facts: Facts,
    entries: Range<usize>,
    runs: Range<usize>,
    unlisted: Option<usize>,
}

#[derive(Default)]
pub struct Subproblem {
    pub rows: Vec<u32>,
    pub greatest: f64,
    /// The columns that vary. Their entries and runs are at the start of the next two, which only ever grow.
    spans: Vec<Span>,
    entries: Vec<Entry>,
    runs: Vec<Run>,
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub entries: &'a [Entry],
    /// In order of rank, so any missing values are last.
    pub runs: &'a [Run],
    /// The run that has rows but no entries.
    pub unlisted: Option<usize>,
    /// The number of runs of known values.
    pub n_known: usize,
    pub family: Family,
}

/// What a cut's number means.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// That many runs take the first branch.
    MissingLast,
    /// The same, with the missing values counted first.
    MissingFirst,
    /// A bit for each run that does.
    Subset,
    /// The one run that does.
    Level,
}

#[derive(Clone, Copy)]
pub struct Cut {
    pub column: u32,
    pub family: Family,
    pub number: u32,
}

pub fn has_many_levels(feature: &Feature) -> bool {
    feature.is_categorical && feature.missing_rank > MAX_SUBSET_LEVELS
}

impl Cut {
    /// Every row takes the second branch.
    pub const EMPTY: Self = Self { column: 0, family: Family::MissingLast, number: 0 };

    pub fn is_first(&self, column: &Column, run: usize) -> bool {
        let number = self.number as usize;
        match self.family {
            Family::MissingLast => run < number,
            Family::MissingFirst => run + 1 < number || run == column.n_known,
            Family::Subset => number >> run & 1 == 1,
            Family::Level => run == number,
        }
    }

    /// The greatest loss of the first branch's rows.
    #[inline]
    pub fn greatest(&self, column: &Column) -> f64 {
        let before = |run: usize| run.checked_sub(1).map_or(0.0, |last| column.runs[last].greatest);
        let (of_run, number) = (|run: usize| before(run + 1) - before(run), self.number as usize);
        match self.family {
            Family::MissingLast => before(number),
            Family::MissingFirst => before(number - 1) + of_run(column.n_known),
            Family::Subset => (0..column.runs.len()).filter(|run| number >> run & 1 == 1).map(of_run).sum(),
            Family::Level => of_run(number),
        }
    }

    /// Visits the entries of a branch whose rows are all listed, and gives that branch.
    #[inline]
    pub fn visit_listed(&self, column: &Column, mut visit: impl FnMut(&[Entry])) -> usize {
        let (number, n_runs) = (self.number as usize, column.runs.len());
        let is_first = !column.unlisted.is_some_and(|run| self.is_first(column, run));
        let mut visit = |runs: Range<usize>| visit(column.entries_of(runs));
        match (self.family, is_first) {
            (Family::MissingLast, true) => visit(0..number),
            (Family::MissingLast, false) => visit(number..n_runs),
            (Family::MissingFirst, true) => {
                [0..number - 1, column.n_known..n_runs].into_iter().for_each(visit)
            }
            (Family::MissingFirst, false) => visit(number - 1..column.n_known),
            (Family::Level, true) => visit(number..number + 1),
            (Family::Level, false) => visit(0..n_runs),
            (Family::Subset, _) => (0..n_runs)
                .filter(|&run| self.is_first(column, run) == is_first)
                .for_each(|run| visit(run..run + 1)),
        }
        usize::from(!is_first)
    }
}

impl<'a> Column<'a> {
    #[inline(always)]
    pub fn entries_of(&self, runs: Range<usize>) -> &'a [Entry] {
        let start_of = |run: usize| run.checked_sub(1).map_or(0, |last| self.runs[last].end as usize);
        &self.entries[start_of(runs.start)..start_of(runs.end)]
    }

    pub fn is_categorical(&self) -> bool {
        self.family != Family::MissingLast
    }

    /// Visits ranges of the numbers of all its cuts. Within a range, each first branch contains the one before.
    pub fn visit_chains(&self, mut visit: impl FnMut(Family, Range<u32>)) {
        let n_runs = self.runs.len() as u32;
        match self.family {
            Family::Subset => (1..1 << (n_runs - 1)).for_each(|bits| visit(Family::Subset, bits..bits + 1)),
            Family::Level => (0..n_runs).for_each(|run| visit(Family::Level, run..run + 1)),
            Family::MissingLast | Family::MissingFirst => {
                visit(Family::MissingLast, 1..n_runs);
                if self.n_known < self.runs.len() && n_runs > 2 {
                    visit(Family::MissingFirst, 2..n_runs);
                }
            }
        }
    }
}

/// By counting.
fn sorted_entries(feature: &Feature, rows: &[u32]) -> (u32, Vec<Entry>) {
    let mut starts = vec![0; feature.missing_rank as usize + 1];
    with_ranks!(&feature.ranks, rank_of => {
        rows.iter().for_each(|&row| starts[rank_of(row) as usize] += 1);
        let commonest = (0..starts.len()).max_by_key(|&rank| starts[rank]).expect("there is a rank");
        starts[commonest] = 0;
        let n_listed = starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut entries = vec![Entry::default(); n_listed];
        for entry in rows.iter().map(|&row| Entry { row, rank: rank_of(row) }).filter(|it| it.rank as usize != commonest) {
            entries[starts[entry.rank as usize]] = entry;
            starts[entry.rank as usize] += 1;
        }
        (commonest as u32, entries)
    })
}

fn lengthen<T: Clone + Default>(list: &mut Vec<T>, len: usize) {
    list.resize(len.max(list.len()), T::default());
}

impl Subproblem {
    pub fn new(data: &Dataset, rows: &[u32], loss: &Loss, workers: &Workers) -> Result<Self> {
        let mut all = Self { rows: rows.to_vec(), ..Self::default() };
        all.start(loss);
        let columns = workers.map(&data.features, |feature| Ok(sorted_entries(feature, rows)))?;
        for ((number, feature), (unlisted_rank, entries)) in data.features.iter().enumerate().zip(columns) {
            let family = match feature.is_categorical {
                true if has_many_levels(feature) => Family::Level,
                true => Family::Subset,
                false => Family::MissingLast,
            };
            let facts = Facts { feature: number, unlisted_rank, missing_rank: feature.missing_rank, family };
            all.push_column(facts, &entries, |_| true, loss);
        }
        Ok(all)
    }

    pub fn filtered(&self, keeps: impl Fn(u32) -> bool, loss: &Loss) -> Self {
        let (mut part, mut branches) = (Self::default(), vec![0; loss.weights.len()]);
        self.rows.iter().for_each(|&row| branches[row as usize] = keeps(row).into());
        part.take_branch(self, &branches, 1, loss);
        part
    }

    /// Sets `branches[row]` for each of its rows.
    pub fn route(&self, cut: &Cut, branches: &mut [u8]) {
        let column = self.column(cut.column as usize);
        let listed = cut.visit_listed(&column, |_| {}) as u8;
        self.rows.iter().for_each(|&row| branches[row as usize] = 1 - listed);
        cut.visit_listed(&column, |entries| entries.iter().for_each(|it| branches[it.row as usize] = listed));
    }

    /// Becomes one branch of `parent`.
    pub fn take_branch(&mut self, parent: &Self, branches: &[u8], branch: u8, loss: &Loss) {
        let keeps = |row: u32| branches[row as usize] == branch;
        self.rows.resize(parent.rows.len(), 0);
        let n_rows = keep(&parent.rows, &mut self.rows, |&row| keeps(row));
        self.rows.truncate(n_rows);
        self.start(loss);
        parent
            .spans
            .iter()
            .for_each(|it| self.push_column(it.facts, &parent.entries[it.entries.clone()], keeps, loss));
    }

    fn start(&mut self, loss: &Loss) {
        self.spans.clear();
        self.greatest = self.rows.iter().map(|&row| loss.greatest[row as usize]).sum();
    }

    #[inline]
    fn push_column(&mut self, facts: Facts, sorted: &[Entry], keeps: impl Fn(u32) -> bool, loss: &Loss) {
        let (first_entry, first_run) =
            self.spans.last().map_or((0, 0), |last| (last.entries.end, last.runs.end));
        lengthen(&mut self.entries, first_entry + sorted.len());
        let n_entries = keep(sorted, &mut self.entries[first_entry..], |entry| keeps(entry.row));
        let entries = &self.entries[first_entry..][..n_entries];
        let Some(last) = entries.last() else { return };

        lengthen(&mut self.runs, first_run + n_entries + 1);
        let (runs, mut n_runs, mut greatest) = (&mut self.runs[first_run..], 0, 0.0);
        for (pair, end) in entries.windows(2).zip(1..) {
            greatest += loss.greatest[pair[0].row as usize];
            runs[n_runs] = Run { rank: pair[0].rank, end, greatest };
            n_runs += usize::from(pair[0].rank != pair[1].rank);
        }
        greatest += loss.greatest[last.row as usize];
        runs[n_runs] = Run { rank: last.rank, end: n_entries as u32, greatest };
        n_runs += 1;

        let unlisted = (n_entries < self.rows.len()).then(|| {
            let at = runs[..n_runs].partition_point(|run| run.rank < facts.unlisted_rank);
            runs.copy_within(at..n_runs, at + 1);
            runs[at] =
                Run { rank: facts.unlisted_rank, ..at.checked_sub(1).map_or(Run::default(), |it| runs[it]) };
            n_runs += 1;
            runs[at..n_runs].iter_mut().for_each(|run| run.greatest += (self.greatest - greatest).max(0.0));
            at
        });
        if n_runs > 1 {
            let (entries, runs) = (first_entry..first_entry + n_entries, first_run..first_run + n_runs);
            self.spans.push(Span { facts, entries, runs, unlisted });
        }
    }

    pub fn has_many_levels(&self) -> bool {
        self.spans.iter().any(|span| span.facts.family == Family::Level)
    }

    pub fn n_columns(&self) -> usize {
        self.spans.len()
    }

    #[inline(always)]
    pub fn column(&self, number: usize) -> Column<'_> {
        let Span { facts, entries, runs, unlisted } = &self.spans[number];
        let (entries, runs) = (&self.entries[entries.clone()], &self.runs[runs.clone()]);
        let n_known = runs.len() - usize::from(runs[runs.len() - 1].rank == facts.missing_rank);
        Column { entries, runs, unlisted: *unlisted, n_known, family: facts.family }
    }

    /// The split that parts a column's runs in this way. Its first branch is the one with the first run.
    pub fn split(&self, number: usize, is_first: impl Fn(usize) -> bool, training: &Training) -> Split {
        let (column, Training { data, targets, params, .. }) = (self.column(number), training);
        let branch_of = |run: usize| usize::from(is_first(run) != is_first(0));
        let mut weights = [0.0; 2];
        for run in 0..column.runs.len() {
            let entries = column.entries_of(run..run + 1).iter();
            weights[branch_of(run)] += entries.map(|entry| targets.weight(entry.row)).sum::<f64>();
        }
        if let Some(run) = column.unlisted {
            let total: f64 = self.rows.iter().map(|&row| targets.weight(row)).sum();
            weights[branch_of(run)] = (total - weights[1 - branch_of(run)]).max(0.0);
        }
        let division = if column.is_categorical() {
            Division::subset(
                column.runs.iter().enumerate().map(|(at, run)| (run.rank, branch_of(at) == 0)),
                weights,
            )
        } else {
            let above = (0..column.n_known).find(|&run| branch_of(run) == 1);
            let between = above.map(|run| [column.runs[run - 1].rank, column.runs[run].rank]);
            let missing_branch =
                (column.n_known < column.runs.len()).then(|| branch_of(column.n_known) as u32);
            Division::cut(between, missing_branch, weights)
        };
        division.split(data, self.spans[number].facts.feature, params)
    }
}

/// Copies the items that pass to the start of `kept`, without branches, and gives their number.
#[inline]
fn keep<T: Copy>(items: &[T], kept: &mut [T], passes: impl Fn(&T) -> bool) -> usize {
    items.iter().fold(0, |n_kept, item| {
        kept[n_kept] = *item;
        n_kept + usize::from(passes(item))
    })
}
