//! Solving a node: testing the cuts that its `Frontier` asks for, by the kernel at depth 2 and by recursion above it.
//!
//! Threads share only the top node's cuts, in rounds that do not depend on their number. So neither does the result.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use super::frontier::{Frontier, Outcome, Plan, Probe};
use super::kernel::Kernel;
use super::lane_losses::kernel_for;
use super::loss::Loss;
use super::sorted::{Cut, Subproblem};
use super::stump;
use crate::error::{Error, Result};
use crate::util::parallel::Workers;

/// A round takes this share of the queue, within the next two limits. Larger rounds keep threads busy, and smaller ones
/// learn sooner of a better tree.
const ROUND_SHARE: usize = 4;
const MIN_ROUND: usize = 16;
const MAX_ROUND: usize = 256;
/// The least number of the kernel's passes in a round.
const MIN_ROUND_PASSES: usize = 2;

pub struct Timer<'a> {
    pub deadline: Option<Instant>,
    pub workers: &'a Workers,
}

impl Timer<'_> {
    /// Fails once time is up, as well as on Ctrl-C.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.deadline.is_some_and(|it| Instant::now() >= it) {
            Err(Error::Interrupted)
        } else {
            self.workers.check()
        }
    }
}

pub struct Search<'a> {
    loss: &'a Loss,
    pub min_rows: usize,
    pub timer: Timer<'a>,
    /// For each thread, made on first use.
    scratch: Vec<Mutex<Option<Scratch<'a>>>>,
}

struct Scratch<'a> {
    kernel: Box<dyn Kernel + 'a>,
    branches: Vec<u8>,
    /// Kept for their memory.
    spare: Vec<Subproblem>,
}

pub struct Found {
    /// `None` if no tree was found below the limit.
    pub plan: Option<Plan>,
    pub bound: f64,
    pub is_finished: bool,
}

#[derive(Clone, Copy)]
struct Task<'a> {
    rows: &'a Subproblem,
    depth: usize,
    min_rows: usize,
}

/// The best objective and its plan, or else a lower bound that is at least the limit.
type Solved = (f64, Option<Plan>);

impl<'a> Search<'a> {
    pub fn new(loss: &'a Loss, min_rows: usize, timer: Timer<'a>) -> Self {
        let scratch = (0..timer.workers.n_threads()).map(|_| Mutex::default()).collect();
        Self { loss, min_rows, timer, scratch }
    }

    fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch<'a>) -> T) -> T {
        let branches = || vec![0; self.loss.weights.len()];
        let mut own = self.scratch[self.timer.workers.thread_index()].lock().expect("a panic ends the job");
        work(own.get_or_insert_with(|| Scratch {
            kernel: kernel_for(self.loss),
            branches: branches(),
            spare: Vec::new(),
        }))
    }

    /// Looks for a tree below `limit`, on all threads. `report` is told the best objective and the bound as they close.
    pub fn solve_shared(
        &self,
        rows: &Subproblem,
        depth: usize,
        limit: f64,
        report: impl Fn(f64, f64),
    ) -> Result<Found> {
        let (task, workers) = (Task { rows, depth, min_rows: self.min_rows }, self.timer.workers);
        let mut frontier = Frontier::new(rows, 0.0..limit, self.loss.tolerance);
        let mut is_in_time = self.with_scratch(|scratch| self.start(task, &mut frontier, scratch)).is_ok();
        let per_task = if depth == 2 { self.with_scratch(|scratch| scratch.kernel.n_cuts()) } else { 1 };
        let mut bound = 0.0;
        while is_in_time {
            bound = frontier.lower_bound().max(bound);
            report(frontier.best, bound);
            let least = MIN_ROUND.max(MIN_ROUND_PASSES * per_task);
            let most =
                (frontier.n_intervals() / ROUND_SHARE).clamp(least, MAX_ROUND).next_multiple_of(per_task);
            let (probes, cutoff) = (frontier.next_probes(most, depth == 2), frontier.cutoff());
            if probes.is_empty() {
                break;
            }
            let test =
                |probes| Ok(self.with_scratch(|scratch| self.test(task, probes, cutoff, scratch)).ok());
            let outcomes = workers.map(probes.chunks(per_task), test)?;
            is_in_time = outcomes.iter().all(Option::is_some);
            let outcomes = outcomes.into_iter().flatten().flatten();
            match is_in_time {
                true => frontier.record(&probes, outcomes.collect()),
                false => outcomes
                    .filter_map(|it| it.found)
                    .for_each(|(objective, plan)| frontier.offer(objective, plan)),
            }
        }
        workers.check()?;
        Ok(Found { plan: frontier.plan, bound, is_finished: is_in_time })
    }

    /// `window` runs from a known lower bound to the limit.
    fn solve(&self, task: Task, window: Range<f64>, scratch: &mut Scratch) -> Result<Solved> {
        let mut frontier = Frontier::new(task.rows, window, self.loss.tolerance);
        self.start(task, &mut frontier, scratch)?;
        loop {
            let most = if task.depth == 2 { scratch.kernel.n_cuts() } else { 1 };
            let probes = frontier.next_probes(most, true);
            if probes.is_empty() {
                return Ok((frontier.best, frontier.plan));
            }
            let outcomes = self.test(task, &probes, frontier.cutoff(), scratch)?;
            frontier.record(&probes, outcomes);
        }
    }

    /// Tries the shallower trees, and queues the cuts if a deeper one could be better.
    fn start(&self, task: Task, frontier: &mut Frontier, scratch: &mut Scratch) -> Result<()> {
        let (Task { rows, depth, min_rows }, loss) = (task, self.loss);
        self.timer.check()?;
        frontier.offer(loss.as_leaf(&rows.rows), Plan::Leaf);
        if frontier.is_settled() || 2.0 * loss.per_leaf >= frontier.cutoff() || rows.rows.len() < 2 * min_rows
        {
            return Ok(());
        }
        // A stump can take any subset of many levels, which no deeper tree's root can.
        let has_many_levels = rows.has_many_levels();
        if depth == 1 || (has_many_levels && min_rows > 1) {
            stump::best(rows, loss, min_rows)
                .into_iter()
                .for_each(|it| frontier.offer(it.objective, Plan::Stump));
        }
        let (shallower, plan) = match depth {
            1 => return Ok(()),
            2 if has_many_levels => {
                (scratch.kernel.pass(rows, &[Cut::EMPTY], &self.timer)?[0][1], Some(Plan::Stump))
            }
            2 => (loss.per_leaf, None),
            _ => self.solve(Task { rows, depth: depth - 1, min_rows: 1 }, 0.0..f64::INFINITY, scratch)?,
        };
        plan.filter(|_| min_rows == 1).into_iter().for_each(|plan| frontier.offer(shallower, plan));
        frontier.fill(loss.per_leaf, shallower);
        Ok(())
    }

    fn test(
        &self,
        task: Task,
        probes: &[Probe],
        mut cutoff: f64,
        scratch: &mut Scratch,
    ) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::with_capacity(probes.len());
        if task.depth == 2 {
            let cuts = Vec::from_iter(probes.iter().map(|probe| probe.cut));
            for (bounds, cut) in scratch.kernel.pass(task.rows, &cuts, &self.timer)?.into_iter().zip(cuts) {
                let plan = || Plan::Split(cut, Box::new([Plan::Stump, Plan::Stump]));
                let objective = bounds[0] + bounds[1];
                outcomes.push(Outcome { bounds, found: (objective < cutoff).then(|| (objective, plan())) });
            }
        } else {
            for probe in probes {
                let relaxed = Task { min_rows: 1, ..task };
                let limit = cutoff + self.loss.tolerance + probe.slack;
                outcomes.push(self.solve_branches(relaxed, probe, probe.known.bounds, limit, scratch)?);
            }
        }
        if task.min_rows > 1 {
            // Only now, and only for the cuts that still could win, are small leaves ruled out.
            let mut order = Vec::from_iter(probes.iter().zip(&mut outcomes));
            order.sort_by(|one, other| {
                one.1.bounds.iter().sum::<f64>().total_cmp(&other.1.bounds.iter().sum())
            });
            for (probe, outcome) in order {
                if outcome.found.take().is_some_and(|(objective, _)| objective < cutoff) {
                    let limit = cutoff + self.loss.tolerance;
                    outcome.found = self.solve_branches(task, probe, outcome.bounds, limit, scratch)?.found;
                    cutoff =
                        outcome.found.as_ref().map_or(cutoff, |it| cutoff.min(it.0 - self.loss.tolerance));
                }
            }
        }
        Ok(outcomes)
    }

    /// Raises the `bounds` of a cut's branches until they are exact, or their sum reaches `limit`.
    fn solve_branches(
        &self,
        task: Task,
        probe: &Probe,
        mut bounds: [f64; 2],
        limit: f64,
        scratch: &mut Scratch,
    ) -> Result<Outcome> {
        let (mut plans, mut rows) = ([None, None], scratch.spare.pop().unwrap_or_default());
        // The larger branch first, since it is the likelier to reach the limit alone.
        let larger = usize::from(2.0 * probe.known.greatest < task.rows.greatest);
        for branch in [larger, 1 - larger] {
            let window = bounds[branch]..limit - bounds[1 - branch];
            if window.is_empty() {
                break;
            }
            task.rows.route(&probe.cut, &mut scratch.branches);
            rows.take_branch(task.rows, &scratch.branches, branch as u8, self.loss);
            if rows.rows.len().min(task.rows.rows.len() - rows.rows.len()) < task.min_rows {
                break;
            }
            (bounds[branch], plans[branch]) =
                self.solve(Task { rows: &rows, depth: task.depth - 1, ..task }, window, scratch)?;
            if plans[branch].is_none() {
                break;
            }
        }
        scratch.spare.push(rows);
        let [first, second] = plans;
        let plan = first.zip(second).map(|plans| Plan::Split(probe.cut, Box::new(plans.into())));
        Ok(Outcome { bounds, found: plan.map(|plan| (bounds[0] + bounds[1], plan)) })
    }
}
