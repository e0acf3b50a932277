//! The one grower: when a node splits, and what its children are.

pub(crate) mod branch_rows;
mod compact_rows;
mod lists;
mod order;
mod partition;
mod size;
mod small_subtree;
#[cfg(test)]
mod tests;
mod training;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use smallvec::SmallVec;

use compact_rows::CopyRule;
pub use training::Training;

use crate::data::rows::Rows;
use crate::data::targets::{Summary, Values};
use crate::error::{Result, require};
use crate::grow::branch_rows::{UNPLACED, deal, place_by_rank, place_known, place_missing};
use crate::impurity::Criterion;
use crate::model::rule::{Missing, Split, Surrogate, Surrogates};
use crate::model::tree::Header;
use crate::node_index::{Column, NodeRows};
use crate::params::{COUNT_TOLERANCE, MissingPolicy, Params, Selection};
use crate::split::{Candidate, Place, Search, Splitter};
use crate::util::numeric::{NOISE, first_largest};
use crate::util::parallel::{INLINE, Workers};

/// A node has its features shared among threads if it has this many values, and this part of all the
/// rows. Below that, threads have whole subtrees to work on.
const MIN_SHARED_VALUES: usize = 1 << 16;
const MIN_SHARED_PART: usize = 16;

struct Grower<'a, C> {
    splitter: Splitter<'a>,
    /// Not yet set to any node.
    criterion: C,
    header: Header,
    min_rows_to_split: f64,
    /// Whether the subtrees of tiny nodes grow by glances.
    has_twigs: bool,
    copies: CopyRule,
    /// Counted only where the limit on values is within reach.
    n_values_kept: Option<Arc<AtomicUsize>>,
}

/// A node that is not yet a leaf or a split.
struct Bud<C: Criterion> {
    summary: Summary,
    place: Place,
    /// `None` if it must be a leaf.
    open: Option<Box<Open<C>>>,
}

struct Open<C: Criterion> {
    node: NodeRows<C>,
    /// The views of the features that may still vary, unless features are drawn.
    columns: Vec<Column<C>>,
}

enum Child<C: Criterion> {
    Ready(Bud<C>),
    /// Built when its turn comes, since a copy of the spread rows for every branch could fill the memory.
    Deferred {
        own: Rows,
        spread: Arc<Rows>,
        share: f64,
        place: Place,
    },
}

type Children<C> = SmallVec<[Child<C>; 2]>;

/// A node's best split, and its fall in weight × impurity.
struct Plan<C: Criterion> {
    open: Box<Open<C>>,
    candidate: Candidate,
    fall: f64,
}

impl<'a, C: Criterion> Grower<'a, C> {
    fn new(training: Training<'a>, criterion: C, rows: Rows, workers: &'a Workers) -> Result<(Self, Bud<C>)> {
        let Training { data, targets, params, histograms, twigs, copies } = training;
        require(!rows.is_empty(), "Every training row has a weight of zero.")?;
        let summary = criterion.summarize_rows(targets, &rows);
        let root_weight = summary.stats.weight;
        let mut splitter = Splitter {
            data,
            targets,
            params,
            workers,
            histograms,
            min_rows: params.min_samples_leaf.of(rows.len()),
            min_weight: params.min_weight_leaf.max(params.min_weight_fraction_leaf * root_weight),
            root_weight,
            n_root_rows: rows.len(),
            n_classes: summary.values[..targets.task.width()].iter().filter(|&&weight| weight > 0.0).count(),
        };
        let mut min_rows_to_split = params.min_samples_split.of(rows.len()).max(2.0 * splitter.min_rows);
        if params.selection == Selection::C45 {
            splitter.min_weight = splitter.weight_of_count(splitter.min_rows - COUNT_TOLERANCE);
            (splitter.min_rows, min_rows_to_split) = (0.0, 0.0);
        }
        let grower = Self {
            header: training.header(),
            has_twigs: twigs
                && !C::IS_BOOSTING
                && params.max_leaf_nodes == usize::MAX
                && splitter.allows_glances(),
            copies,
            n_values_kept: None,
            splitter,
            criterion,
            min_rows_to_split,
        };
        let root = grower.bud(rows, summary, Place::root(params.seed));
        Ok((grower, root))
    }

    /// A node's values under monotonic constraints: the nearest that they allow, with class weights as
    /// shares, then any class rows, and then its own values.
    fn constrained_values(&self, summary: &Summary, place: &Place) -> Values {
        let (targets, [least, most]) = (self.splitter.targets, place.constraints.bounds());
        let mut values = summary.values.clone();
        values.extend_from_slice(&summary.values[..targets.task.width()]);
        match targets.task.n_classes {
            0 => values[0] = values[0].clamp(targets.real_number(least), targets.real_number(most)),
            1 => values[0] = 1.0,
            _ => {
                values[1] = (values[1] / (values[0] + values[1])).clamp(least, most);
                values[0] = 1.0 - values[1];
            }
        }
        values
    }

    #[inline]
    fn may_split(&self, summary: &Summary, place: &Place) -> bool {
        let (splitter, stats) = (&self.splitter, &summary.stats);
        let is_nearly_pure = splitter.params.selection == Selection::C45 && {
            let weights = &summary.values[..splitter.targets.task.width()];
            stats.weight - weights[first_largest(weights)] < splitter.weight_of_count(COUNT_TOLERANCE)
        };
        !(summary.is_pure || is_nearly_pure)
            && place.depth < splitter.params.max_depth
            && stats.rows >= self.min_rows_to_split - COUNT_TOLERANCE
            && stats.weight >= 2.0 * splitter.min_weight * (1.0 - NOISE)
    }

    /// A node that inherits no views.
    fn bud(&self, rows: Rows, summary: Summary, place: Place) -> Bud<C> {
        let splitter = &self.splitter;
        let n_carried = if splitter.draws_features() { 0 } else { splitter.data.features.len() };
        let open = self.may_split(&summary, &place).then(|| {
            Box::new(Open {
                node: NodeRows::new(self.criterion.clone(), splitter.targets, rows, &summary),
                columns: (0..n_carried).filter(|&it| place.constraints.allows(it)).map(Column::new).collect(),
            })
        });
        Bud { summary, place, open }
    }

    #[inline]
    fn ready(&self, child: Child<C>) -> Bud<C> {
        match child {
            Child::Ready(bud) => bud,
            Child::Deferred { own, spread, share, place } => {
                let rows = own.joined(&spread, share);
                let summary = self.criterion.summarize_rows(self.splitter.targets, &rows);
                self.bud(rows, summary, place)
            }
        }
    }

    /// How many values a node of this many rows has to search.
    fn n_values(&self, n_rows: usize) -> usize {
        n_rows * self.splitter.data.features.len().min(self.splitter.params.max_features)
    }

    /// Depends on the node's size alone, never on the number of threads, as the order of comparisons does.
    fn workers_for(&self, rows: &Rows) -> Option<&Workers> {
        let is_large = self.n_values(rows.len()) >= MIN_SHARED_VALUES;
        let is_near_root = rows.len() >= self.splitter.n_root_rows / MIN_SHARED_PART;
        (is_large && is_near_root).then_some(self.splitter.workers)
    }

    /// The bud's best split, if it has one that is worth making.
    fn plan(&self, bud: &mut Bud<C>) -> Result<Option<Plan<C>>> {
        let Some(mut open) = bud.open.take() else { return Ok(None) };
        self.splitter.workers.check()?;
        let (splitter, stats) = (&self.splitter, &bud.summary.stats);
        let workers = self.workers_for(&open.node.rows);
        let best = splitter.search(&open.node, &bud.summary, &bud.place).best(&mut open.columns, workers)?;
        let Some(candidate) = best else { return Ok(None) };
        let fall = (candidate.fall / open.node.criterion.scales().cost).max(0.0);
        let Params { min_impurity_decrease, min_gain, .. } = *splitter.params;
        let least = (min_impurity_decrease * splitter.root_weight).max(min_gain * stats.weight);
        let noise = stats.noise(splitter.targets.task);
        let is_enough = match C::IS_BOOSTING {
            true => fall > noise,
            false => least == 0.0 || fall + noise >= splitter.targets.units.kept_impurity(least),
        };
        Ok(is_enough.then_some(Plan { open, candidate, fall }))
    }

    fn expand(&self, bud: &Bud<C>, plan: Plan<C>) -> Result<(Split, Children<C>)> {
        let Splitter { data, targets, params, .. } = self.splitter;
        let Plan { mut open, candidate, .. } = plan;
        open.columns.retain(|column| !column.is_constant());
        let rows = &open.node.rows;
        let workers = self.workers_for(rows).unwrap_or(&INLINE);
        let mut split = candidate.split(&self.splitter);
        let mut branches = match candidate.n_first_ranks() {
            Some(n_first) => place_by_rank(&data.features[candidate.feature], n_first, rows),
            None => place_known(&split, data, rows),
        };
        if let (MissingPolicy::Surrogate(max @ 1..), &Missing::Branch(fallback)) =
            (params.missing, &split.missing)
        {
            let search = self.splitter.search(&open.node, &bud.summary, &bud.place);
            let mut ranked = self.surrogates(&search, &open.columns, &candidate, &branches, workers)?;
            ranked.truncate(max);
            if !ranked.is_empty() {
                ranked.shrink_to_fit();
                let weights = candidate.weights();
                let majority = Some(weights[fallback as usize] / weights.iter().sum::<f64>());
                split.missing = Missing::Surrogates(Box::new(Surrogates { ranked, fallback, majority }));
            }
        }
        place_missing(&split, data, rows, &mut branches);

        let n_branches = split.n_branches();
        self.count_nodes(n_branches)?;
        let place = |branch| bud.place.child(branch, &candidate, params);
        if n_branches == 2 && !(split.missing == Missing::Spread && branches.contains(&UNPLACED)) {
            let places = [place(0), place(1)];
            if let Some(allowed) = places[0].constraints.allowed() {
                open.columns.retain(|column| allowed.binary_search(&column.feature).is_ok());
            }
            let [first, second] = self.partition(open, branches, places, workers)?;
            return Ok((split, SmallVec::from_buf([Child::Ready(first), Child::Ready(second)])));
        }
        // Taken, so that the criterion does not count them as finished with.
        let rows = std::mem::take(&mut open.node.rows);
        let hands = deal(&rows, &branches, n_branches, targets);
        let spread = Arc::new(hands.spread);
        let children = hands.branches.into_iter().enumerate().map(|(branch, (own, share))| Child::Deferred {
            own,
            spread: Arc::clone(&spread),
            share,
            place: place(branch),
        });
        Ok((split, children.collect()))
    }

    fn surrogates(
        &self,
        search: &Search<C>,
        columns: &[Column<C>],
        primary: &Candidate,
        branches: &[u32],
        workers: &Workers,
    ) -> Result<Vec<Surrogate>> {
        let Splitter { data, params, .. } = self.splitter;
        let n_unviewed = if self.splitter.draws_features() { data.features.len() } else { 0 };
        let unviewed = Vec::from_iter((0..n_unviewed).map(Column::new));
        // As a stand-in, a constrained feature could move a prediction either way.
        let may_stand_in =
            |it: &&Column<C>| it.feature != primary.feature && params.direction(it.feature) == 0;
        let others = Vec::from_iter(columns.iter().chain(&unviewed).filter(may_stand_in));
        search.surrogates(&others, branches, primary.weights(), workers)
    }

    fn gains(&self, root: Bud<C>) -> Result<Vec<f64>> {
        let Splitter { data, targets, params, .. } = self.splitter;
        let Some(Open { node, mut columns }) = root.open.map(|open| *open) else {
            return Ok(vec![0.0; data.features.len()]);
        };
        let search = self.splitter.search(&node, &root.summary, &root.place);
        let gain = |candidate: Candidate| match params.selection {
            Selection::Gain => targets.units.real_impurity(search.gain(&candidate)),
            _ => search.gain_ratio(&candidate),
        };
        Ok(search
            .each_best(&mut columns, self.splitter.workers)?
            .into_iter()
            .map(|it| it.map_or(0.0, gain))
            .collect())
    }
}
