//! What a tree is grown from, and the criterion that suits it.

use super::{CopyRule, Grower};
use crate::data::Dataset;
use crate::data::rows::Rows;
use crate::data::targets::Targets;
use crate::error::{Result, require};
use crate::impurity::{
    Bootstrap, Classes, Criterion, EntropyTerms, FractionalRow, LabelSum, Medians, MultiOutput, UnitRow,
    WeightedRow,
};
use crate::model::tree::{Header, Tree};
use crate::node_index::HistogramRule;
use crate::params::{Impurity, MissingPolicy, Params, RowLimit};
use crate::util::parallel::Workers;

#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub data: &'a Dataset,
    pub targets: &'a Targets<'a>,
    pub params: &'a Params,
    pub histograms: HistogramRule,
    /// Off only to test that twigs change nothing.
    pub small_subtrees: bool,
    pub copies: CopyRule,
}

/// Work that is compiled for each criterion.
trait Job {
    type Output;

    fn run(self, criterion: impl Criterion) -> Self::Output;
}

struct Grow<'a>(Training<'a>, Rows, &'a Workers);
struct RootGains<'a>(Training<'a>, &'a Workers);

impl Job for Grow<'_> {
    type Output = Result<Tree>;

    fn run(self, criterion: impl Criterion) -> Result<Tree> {
        self.0.grow_by(criterion, self.1, self.2)
    }
}

impl Job for RootGains<'_> {
    type Output = Result<Vec<f64>>;

    fn run(self, criterion: impl Criterion) -> Result<Vec<f64>> {
        let (grower, root) = Grower::new(self.0, criterion, self.0.all_rows(), self.1)?;
        grower.gains(root)
    }
}

impl<'a> Training<'a> {
    pub fn new(data: &'a Dataset, targets: &'a Targets<'a>, params: &'a Params) -> Result<Self> {
        require(targets.n_rows() == data.n_rows, "There must be one label for each row.")?;
        let predicts_one_number = targets.task.n_targets == 1 && targets.task.n_classes <= 2;
        require(params.monotonic.is_empty() || predicts_one_number, "Only one number can be monotonic.")?;
        Ok(Self {
            data,
            targets,
            params,
            histograms: HistogramRule::FASTEST,
            small_subtrees: true,
            copies: CopyRule::FASTEST,
        })
    }

    pub fn all_rows(&self) -> Rows {
        self.targets.present(0..self.data.n_rows as u32)
    }

    pub fn grow(&self, rows: Rows, workers: &Workers) -> Result<Tree> {
        self.dispatch(Grow(*self, rows, workers))
    }

    pub(crate) fn grow_by(&self, criterion: impl Criterion, rows: Rows, workers: &Workers) -> Result<Tree> {
        let (mut grower, root) = Grower::new(*self, criterion, rows, workers)?;
        root.open.iter().try_for_each(|open| grower.watch_size(&open.node.rows))?;
        grower.grow(root)
    }

    /// Each feature's best gain at the root, or gain ratio if that is how features are selected.
    pub fn root_gains(&self, workers: &Workers) -> Result<Vec<f64>> {
        self.dispatch(RootGains(*self, workers))
    }

    pub(super) fn header(&self) -> Header {
        let (task, units) = (self.targets.task, self.targets.units);
        let has_unconstrained = !self.params.monotonic.is_empty();
        let has_shares = task.has_classes() && has_unconstrained;
        let has_class_rows = has_shares || task.has_classes() && self.targets.weights.is_some();
        Header {
            task,
            n_features: self.data.features.len(),
            has_class_rows,
            has_shares,
            has_unconstrained,
            units,
        }
    }

    fn dispatch<J: Job>(&self, job: J) -> J::Output {
        let (targets, task) = (self.targets, self.targets.task);
        let spreads = self.params.missing == MissingPolicy::Fractional
            && self.data.features.iter().any(|it| it.has_missing);
        let is_plain = targets.weights.is_none() && !spreads && task.n_targets == 1;
        let is_bootstrap = targets.are_draws && !spreads && task.n_targets == 1;
        let is_whole = !spreads && self.params.min_samples_leaf == RowLimit::Count(1.0);
        let table = EntropyTerms::table(
            targets.impurity,
            if is_plain || is_bootstrap { self.data.n_rows } else { 0 },
        );
        let (terms, each) = (EntropyTerms(&table), 0..task.n_targets);
        match (targets.impurity, task.n_classes, task.n_targets) {
            (Impurity::AbsoluteError, _, 1) => job.run(Medians::new(0)),
            (Impurity::AbsoluteError, ..) => job.run(MultiOutput::new(each.map(Medians::new))),
            (_, 0, _) if is_plain => job.run(LabelSum::<UnitRow<i64>>::new(targets, 0, terms)),
            (_, ..=2, _) if is_plain => job.run(LabelSum::<UnitRow<u8>>::new(targets, 0, terms)),
            (_, 2, _) if is_bootstrap => job.run(LabelSum::<Bootstrap>::new(targets, 0, terms)),
            (_, ..=2, 1) if is_whole => job.run(LabelSum::<WeightedRow>::new(targets, 0, terms)),
            (_, ..=2, 1) => job.run(LabelSum::<FractionalRow>::new(targets, 0, terms)),
            (_, 0, _) => job.run(MultiOutput::new(each.map(|target| LabelSum::new(targets, target, terms)))),
            _ if is_plain => job.run(Classes::<UnitRow<u32>>::new(targets, 0, terms)),
            _ if is_bootstrap => job.run(Classes::<Bootstrap>::new(targets, 0, terms)),
            (.., 1) => job.run(Classes::<FractionalRow>::new(targets, 0, terms)),
            _ => job.run(MultiOutput::new(each.map(|target| Classes::new(targets, target, terms)))),
        }
    }
}
