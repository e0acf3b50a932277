//! The grower's two entry points: `Training`, which picks a criterion for its targets, and `boosted_tree`.

use std::sync::Mutex;

use super::{Grower, header_of};
use crate::data::Dataset;
use crate::data::rows::Rows;
use crate::data::targets::Targets;
use crate::error::{Result, require};
use crate::impurity::{
    Bootstrap, Classes, Criterion, EntropyTerms, FractionalRow, Gradients, LabelSum, Medians, MultiOutput,
    Sample, UnitRow, WeightedRow,
};
use crate::model::rule::Split;
use crate::model::tree::{Header, Tree};
use crate::params::{ForcedSplit, Impurity, MissingPolicy, Params, RowLimit};
use crate::split::NodeContext;
use crate::split::strategy::Tuning;
use crate::util::parallel::Workers;

/// A tree of Newton steps, and its rows in ascending sets. All the rows of a set end in the same leaf.
pub fn boosted_tree<S: Sample<Cell = i64>>(
    settings: (&Dataset, &Params, &Tuning),
    gradients: &Gradients<S>,
    rows: Rows,
    workers: &Workers,
) -> Result<(Tree, Vec<Vec<u32>>)> {
    let leaf_rows = Mutex::default();
    let (grower, summary) = Grower::new(settings, gradients, gradients.clone(), &rows, workers)?;
    let root = grower.pending(rows, summary, NodeContext::root(settings.1.seed));
    let tree = Grower { leaf_rows: Some(&leaf_rows), ..grower }.grow(root)?;
    Ok((tree, leaf_rows.into_inner().expect("pushing does not panic")))
}

#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub data: &'a Dataset,
    pub targets: &'a Targets<'a>,
    pub params: &'a Params,
    pub(crate) tuning: &'a Tuning,
}

/// A node below the root, with the rows that reach it.
pub struct Start {
    pub rows: Rows,
    pub context: NodeContext,
}

/// Work that is generic over the criterion, which a closure cannot be.
pub(crate) trait Job {
    type Output;

    fn run<'t>(
        self,
        training: Training<'t>,
        criterion: impl Criterion<Response = Targets<'t>>,
    ) -> Self::Output;
}

struct Grow<'a> {
    /// The root's rows, to which limits that are shares refer.
    rows: Rows,
    start: Option<Start>,
    skipped: Option<&'a Mutex<Vec<usize>>>,
    workers: &'a Workers,
}

struct RootGains<'a>(&'a Workers);
struct Candidates<'a>(Start, &'a Workers);

impl Job for Grow<'_> {
    type Output = Result<Tree>;

    fn run<'t>(
        self,
        training: Training<'t>,
        criterion: impl Criterion<Response = Targets<'t>>,
    ) -> Result<Tree> {
        let Training { data, targets, params, tuning } = training;
        let (grower, summary) =
            Grower::new((data, params, tuning), targets, criterion, &self.rows, self.workers)?;
        let context =
            NodeContext { forced: params.forced.first().map(|_| 0), ..NodeContext::root(params.seed) };
        let (summary, Start { rows, context }) = match self.start {
            Some(start) => (targets.summarize(&start.rows), start),
            None => (summary, Start { rows: self.rows, context }),
        };
        let top = grower.pending(rows, summary, context);
        Grower { skipped: self.skipped, ..grower }.grow(top)
    }
}

impl Job for RootGains<'_> {
    type Output = Result<Vec<f64>>;

    fn run<'t>(
        self,
        training: Training<'t>,
        criterion: impl Criterion<Response = Targets<'t>>,
    ) -> Self::Output {
        let (Training { data, targets, params, tuning }, rows) = (training, training.all_rows());
        let (grower, summary) = Grower::new((data, params, tuning), targets, criterion, &rows, self.0)?;
        grower.gains(grower.pending(rows, summary, NodeContext::root(params.seed)))
    }
}

impl Job for Candidates<'_> {
    type Output = Result<Vec<(Split, f64)>>;

    fn run<'t>(
        self,
        training: Training<'t>,
        criterion: impl Criterion<Response = Targets<'t>>,
    ) -> Self::Output {
        let (Training { data, targets, params, tuning }, rows) = (training, training.all_rows());
        Grower::new((data, params, tuning), targets, criterion, &rows, self.1)?.0.candidates(self.0)
    }
}

impl<'a> Training<'a> {
    pub fn new(data: &'a Dataset, targets: &'a Targets<'a>, params: &'a Params) -> Result<Self> {
        require(targets.n_rows() == data.n_rows, "There must be one label for each row.")?;
        require(
            params.monotonic.is_empty() || targets.task.predicts_one_number(),
            "Only one number can be monotonic.",
        )?;
        let is_sound = |(forced, number): (&ForcedSplit, usize)| {
            let mut children = forced.children.iter().flatten();
            forced.feature < data.features.len()
                && children.all(|child| (number + 1..params.forced.len()).contains(child))
        };
        require(params.forced.iter().zip(0..).all(is_sound), "The forced splits are not linked as a tree.")?;
        Ok(Self { data, targets, params, tuning: &Tuning::FASTEST })
    }

    pub fn all_rows(&self) -> Rows {
        self.targets.present(0..self.data.n_rows as u32)
    }

    pub fn grow(&self, rows: Rows, workers: &Workers) -> Result<Tree> {
        self.dispatch(Grow { rows, start: None, skipped: None, workers })
    }

    /// The same, but a forced split that cannot be made is skipped. It also gives the ids of those that were made.
    pub fn grow_fold(&self, rows: Rows, workers: &Workers) -> Result<(Tree, Vec<usize>)> {
        let skipped = Mutex::default();
        let tree = self.dispatch(Grow { rows, start: None, skipped: Some(&skipped), workers })?;
        let forced = self.forced_nodes(&tree, &skipped.into_inner().expect("pushing does not panic"));
        Ok((tree, forced))
    }

    /// The subtree below a node of a tree on all the rows.
    pub fn grow_from(&self, start: Start, workers: &Workers) -> Result<Tree> {
        self.dispatch(Grow { rows: self.all_rows(), start: Some(start), skipped: None, workers })
    }

    /// The ids of a grown tree's forced splits, in ascending order.
    pub fn forced_nodes(&self, tree: &Tree, skipped: &[usize]) -> Vec<usize> {
        let (forced, mut ids) = (&self.params.forced, Vec::new());
        let mut waiting = Vec::from_iter(forced.first().map(|_| (0, 0)));
        while let Some((id, number)) = waiting.pop() {
            if !skipped.contains(&number) {
                ids.push(id);
                let children = tree.children(id).iter().zip(&forced[number].children).rev();
                waiting.extend(children.filter_map(|(&child, &number)| Some((child as usize, number?))));
            }
        }
        ids
    }

    pub fn header(&self) -> Header {
        header_of(self.data, self.params, self.targets)
    }

    /// Each feature's best split at a node of a tree on all the rows, with its impurity decrease.
    pub fn candidates(&self, start: Start, workers: &Workers) -> Result<Vec<(Split, f64)>> {
        self.dispatch(Candidates(start, workers))
    }

    /// Each feature's best gain at the root, or gain ratio if that is how features are selected.
    pub fn root_gains(&self, workers: &Workers) -> Result<Vec<f64>> {
        self.dispatch(RootGains(workers))
    }

    /// Chooses the criterion, and the narrowest sample that holds a row.
    pub(crate) fn dispatch<J: Job>(&self, job: J) -> J::Output {
        let (targets, task) = (self.targets, self.targets.task);
        let spreads = self.params.missing == MissingPolicy::Fractional
            && self.data.features.iter().any(|it| it.has_missing);
        let is_one_whole_label = !spreads && task.n_targets == 1;
        let (is_unweighted, is_bootstrap) =
            (is_one_whole_label && targets.weights.is_none(), is_one_whole_label && targets.is_bootstrap);
        // If one row is enough for a leaf, any weight proves that there is one, and rows need no count.
        let skips_count = !spreads && self.params.min_samples_leaf == RowLimit::Count(1.0);
        let n_counts = if is_unweighted || is_bootstrap { self.data.n_rows } else { 0 };
        let table = EntropyTerms::table(targets.impurity, n_counts);
        let (terms, each) = (EntropyTerms(&table), 0..task.n_targets);
        match (targets.impurity, task.n_classes, task.n_targets) {
            (Impurity::AbsoluteError, _, 1) => job.run(*self, Medians::new(0)),
            (Impurity::AbsoluteError, ..) => job.run(*self, MultiOutput::new(each.map(Medians::new))),
            (_, 0, _) if is_unweighted => job.run(*self, LabelSum::<UnitRow<i64>>::new(targets, 0, terms)),
            (_, ..=2, _) if is_unweighted => job.run(*self, LabelSum::<UnitRow<u8>>::new(targets, 0, terms)),
            (_, 2, _) if is_bootstrap => job.run(*self, LabelSum::<Bootstrap>::new(targets, 0, terms)),
            (_, ..=2, 1) if skips_count => job.run(*self, LabelSum::<WeightedRow>::new(targets, 0, terms)),
            (_, ..=2, 1) => job.run(*self, LabelSum::<FractionalRow>::new(targets, 0, terms)),
            (_, 0, _) => {
                job.run(*self, MultiOutput::new(each.map(|target| LabelSum::new(targets, target, terms))))
            }
            _ if is_unweighted => job.run(*self, Classes::<UnitRow<u32>>::new(targets, 0, terms)),
            _ if is_bootstrap => job.run(*self, Classes::<Bootstrap>::new(targets, 0, terms)),
            (.., 1) => job.run(*self, Classes::<FractionalRow>::new(targets, 0, terms)),
            _ => job.run(*self, MultiOutput::new(each.map(|target| Classes::new(targets, target, terms)))),
        }
    }
}
