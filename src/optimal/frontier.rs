//! Branch and bound over a node's cuts: a best-first queue of the intervals that may still hold a better one.
//!
//! More rows never lower a branch's best objective, and raise it by at most their greatest loss. So the objectives
//! at two tested cuts bound those of every cut between them. A least number of rows for a leaf would break both
//! rules, so the bounds are always those of the problem without it.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::sorted::{Column, Cut, Family, Subproblem};

/// How to make a tree. The last splits are found again only for the plan that wins.
#[derive(Clone)]
pub enum Plan {
    Leaf,
    /// The better of a leaf and the best stump.
    Stump,
    Split(Cut, Box<[Plan; 2]>),
}

/// A cut, as the greatest loss of its first branch's rows, with a lower bound on each branch's objective.
#[derive(Clone, Copy)]
pub struct Point {
    pub greatest: f64,
    pub bounds: [f64; 2],
}

/// A cut to test.
pub struct Probe {
    pub cut: Cut,
    pub known: Point,
    /// If it is this much worse than the best, so are the others of its interval.
    pub slack: f64,
}

pub struct Outcome {
    pub bounds: [f64; 2],
    /// A tree with this cut at its root, and its objective.
    pub found: Option<(f64, Plan)>,
}

/// The untested cuts between two points.
struct Interval {
    bound: f64,
    /// Equal bounds are taken in the order in which they came.
    serial: u64,
    column: u32,
    family: Family,
    numbers: Range<u32>,
    low: Point,
    high: Point,
}

impl Ord for Interval {
    fn cmp(&self, other: &Self) -> Ordering {
        other.bound.total_cmp(&self.bound).then(other.serial.cmp(&self.serial))
    }
}

impl PartialOrd for Interval {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Interval {}

impl Interval {
    fn cut(&self, number: u32) -> Cut {
        Cut { column: self.column, family: self.family, number }
    }

    fn point(&self, greatest: f64) -> Point {
        let (low, high) = (self.low, self.high);
        let first = low.bounds[0].max(high.bounds[0] - (high.greatest - greatest));
        Point { greatest, bounds: [first, high.bounds[1].max(low.bounds[1] - (greatest - low.greatest))] }
    }

    /// Drops the cuts that are too close to either end to get below `cutoff`.
    fn narrow(&mut self, column: &Column, cutoff: f64) {
        let excess = |point: Point| point.bounds[0] + point.bounds[1] - cutoff;
        let (least, most) = (self.low.greatest + excess(self.low), self.high.greatest - excess(self.high));
        self.numbers.start =
            partition_point(self.numbers.clone(), |it| self.cut(it).greatest(column) <= least);
        self.numbers.end = partition_point(self.numbers.clone(), |it| self.cut(it).greatest(column) < most);
    }
}

fn partition_point(Range { mut start, mut end }: Range<u32>, is_before: impl Fn(u32) -> bool) -> u32 {
    while start < end {
        let middle = start.midpoint(end);
        (start, end) = if is_before(middle) { (middle + 1, end) } else { (start, middle) };
    }
    start
}

pub struct Frontier<'a> {
    rows: &'a Subproblem,
    queue: BinaryHeap<Interval>,
    n_pushed: u64,
    /// The intervals being tested, each with its number of probes.
    open: Vec<(Interval, usize)>,
    /// The objective of `plan`, or until there is one the limit.
    pub best: f64,
    pub plan: Option<Plan>,
    /// No tree is known to go below this.
    floor: f64,
    tolerance: f64,
}

impl<'a> Frontier<'a> {
    pub fn new(rows: &'a Subproblem, Range { start: floor, end: best }: Range<f64>, tolerance: f64) -> Self {
        Self {
            rows,
            queue: BinaryHeap::new(),
            n_pushed: 0,
            open: Vec::new(),
            best,
            plan: None,
            floor,
            tolerance,
        }
    }

    /// What a tree must get below.
    pub fn cutoff(&self) -> f64 {
        self.best - self.tolerance
    }

    pub fn is_settled(&self) -> bool {
        self.floor >= self.cutoff()
    }

    pub fn offer(&mut self, objective: f64, plan: Plan) {
        if objective < self.cutoff() {
            (self.best, self.plan) = (objective, Some(plan));
        }
    }

    /// Queues every cut. The arguments bound a branch with none of the rows, and one with all of them.
    pub fn fill(&mut self, of_none: f64, of_all: f64) {
        let low = Point { greatest: 0.0, bounds: [of_none, of_all] };
        let high = Point { greatest: self.rows.greatest, bounds: [of_all, of_none] };
        for column in 0..self.rows.n_columns() as u32 {
            self.rows.column(column as usize).visit_chains(|family, numbers| {
                self.push(Interval { bound: 0.0, serial: 0, column, family, numbers, low, high })
            });
        }
    }

    fn push(&mut self, interval: Interval) {
        let Interval { low, high, .. } = interval;
        let crossed = high.bounds[0] + low.bounds[1] - (high.greatest - low.greatest);
        let bound = crossed.max(low.bounds[0] + high.bounds[1]);
        if bound < self.cutoff() && !interval.numbers.is_empty() {
            self.n_pushed += 1;
            self.queue.push(Interval { bound, serial: self.n_pushed, ..interval });
        }
    }

    pub fn n_intervals(&self) -> usize {
        self.queue.len()
    }

    /// No tree has a lower objective. It holds between `record` and `next_probes`.
    pub fn lower_bound(&self) -> f64 {
        self.queue.peek().map_or(self.best, |next| next.bound.max(self.floor).min(self.best))
    }

    /// The middles of up to `most` intervals, or if it `fills`, more cuts of each to make up that number. None are left
    /// once the search is over.
    pub fn next_probes(&mut self, most: usize, fills: bool) -> Vec<Probe> {
        let cutoff = self.cutoff();
        while self.open.len() < most && !self.is_settled() {
            let Some(mut interval) = self.queue.pop().filter(|it| it.bound < cutoff) else {
                self.queue.clear();
                break;
            };
            interval.narrow(&self.rows.column(interval.column as usize), cutoff);
            self.open.extend((!interval.numbers.is_empty()).then_some((interval, 1)));
        }
        let (mut probes, n_open) = (Vec::with_capacity(most), self.open.len());
        for (at, (interval, count)) in self.open.iter_mut().enumerate() {
            let (column, Range { start, end }) =
                (self.rows.column(interval.column as usize), interval.numbers.clone());
            let (len, greatest) = ((end - start) as usize, |number| interval.cut(number).greatest(&column));
            *count = if fills { len.min((most - probes.len()).div_ceil(n_open - at)) } else { 1 };
            for step in 1..=*count {
                let cut = interval.cut(start + (step * (len + 1) / (*count + 1)) as u32 - 1);
                let known = interval.point(greatest(cut.number));
                let slack = (known.greatest - greatest(start)).max(greatest(end - 1) - known.greatest);
                probes.push(Probe { cut, known, slack });
            }
        }
        probes
    }

    pub fn record(&mut self, probes: &[Probe], mut outcomes: Vec<Outcome>) {
        for (objective, plan) in outcomes.iter_mut().filter_map(|outcome| outcome.found.take()) {
            self.offer(objective, plan);
        }
        let (mut tested, mut open) = (probes.iter().zip(outcomes), std::mem::take(&mut self.open));
        for (mut rest, count) in open.drain(..) {
            for (probe, outcome) in tested.by_ref().take(count) {
                let (point, number) = (Point { bounds: outcome.bounds, ..probe.known }, probe.cut.number);
                self.push(Interval { numbers: rest.numbers.start..number, high: point, ..rest });
                (rest.numbers.start, rest.low) = (number + 1, point);
            }
            self.push(rest);
        }
        self.open = open;
    }
}
