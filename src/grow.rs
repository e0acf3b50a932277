//! The grower behind every tree: when a node splits, and what its children are.

mod best_first;
pub(crate) mod branch_rows;
mod candidates;
mod compact_rows;
mod depth_first;
mod from_histograms;
mod lists;
mod partition;
mod size;
mod small_subtree;
#[cfg(test)]
mod tests;
mod training;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

pub(crate) use from_histograms::query::{Routing, TreeRequest, Wanted};
pub(crate) use from_histograms::{Grown, TreeSettings, grow_from_histograms};
pub(crate) use training::{Job, boosted_tree};
pub use training::{Start, Training};

use crate::data::Dataset;
use crate::data::rows::Rows;
use crate::data::targets::{Summary, Values};
use crate::error::{Error, Result, require};
use crate::grow::branch_rows::{UNROUTED, partition_rows, route_found, route_known, route_missing};
use crate::impurity::{Criterion, Response};
use crate::model::rule::{Missing, Split, Surrogate, Surrogates};
use crate::model::tree::{Builder, Header, Stats, Tree};
use crate::node_index::{Column, NodeRows};
use crate::params::{COUNT_TOLERANCE, MissingPolicy, Params, Selection};
use crate::split::strategy::{Strategy, Tuning};
use crate::split::{Candidate, NodeContext, NodeSearch, Splitter};
use crate::util::numeric::{TIE_TOLERANCE, first_largest};
use crate::util::parallel::{INLINE, Workers};

struct Grower<'a, C: Criterion> {
    splitter: Splitter<'a>,
    response: &'a C::Response,
    /// A template, which each node clones and encodes for its own rows.
    criterion: C,
    header: Header,
    min_rows_to_split: f64,
    /// The values stored so far. Counted only if the tree could reach the limit in `size.rs`.
    n_values_kept: Option<Arc<AtomicUsize>>,
    /// Collects the rows of each leaf, for a caller that wants them.
    leaf_rows: Option<&'a Mutex<Vec<Vec<u32>>>>,
    /// Collects the forced splits that cannot be made. Without it, such a split is an error.
    skipped: Option<&'a Mutex<Vec<usize>>>,
}

/// A node that is not yet a leaf or a split.
struct PendingNode<C: Criterion> {
    summary: Summary,
    context: NodeContext,
    /// `None` if it must be a leaf.
    state: Option<Box<SearchState<C>>>,
}

/// What a node needs in order to search for its split.
struct SearchState<C: Criterion> {
    node: NodeRows<C>,
    /// The indexes of the features that may still vary. Empty if each node draws its features.
    columns: Vec<Column<C>>,
}

enum Child<C: Criterion> {
    Ready(PendingNode<C>),
    /// Built only when it is grown, since copying the `spread` rows, whose value is missing, to every branch
    /// at once could exhaust memory. `share` is this branch's fraction of each.
    Deferred {
        own: Rows,
        spread: Arc<Rows>,
        share: f64,
        context: NodeContext,
    },
}

type Children<C> = SmallVec<[Child<C>; 2]>;

/// A node's best split, and its decrease in weight × impurity. That of a forced split counts as infinite.
struct Plan<C: Criterion> {
    state: Box<SearchState<C>>,
    candidate: Candidate,
    decrease: f64,
}

impl<'a, C: Criterion> Grower<'a, C> {
    /// For a tree whose root has these rows. It gives the root's summary too.
    fn new(
        settings: (&'a Dataset, &'a Params, &'a Tuning),
        response: &'a C::Response,
        criterion: C,
        rows: &Rows,
        workers: &'a Workers,
    ) -> Result<(Self, Summary)> {
        require(!rows.is_empty(), "Every training row has a weight of zero.")?;
        let summary = response.summarize(rows);
        Ok((Self::of_root(settings, response, criterion, (&summary, rows.len()), workers), summary))
    }

    fn of_root(
        (data, params, tuning): (&'a Dataset, &'a Params, &'a Tuning),
        response: &'a C::Response,
        criterion: C,
        (summary, n_rows): (&Summary, usize),
        workers: &'a Workers,
    ) -> Self {
        let (task, units, root_weight) = (response.task(), response.units(), summary.stats.weight);
        let mut splitter = Splitter {
            data,
            task,
            units,
            params,
            workers,
            strategy: Strategy::new(tuning, params, data, response.targets(), n_rows),
            min_rows: params.min_samples_leaf.of(n_rows),
            min_weight: params.min_weight_leaf.max(params.min_weight_fraction_leaf * root_weight),
            root_weight,
            n_classes: summary.values[..task.width()].iter().filter(|&&weight| weight > 0.0).count(),
        };
        let mut min_rows_to_split = params.min_samples_split.of(n_rows).max(2.0 * splitter.min_rows);
        if params.selection == Selection::C45 {
            splitter.min_weight = splitter.weight_of_count(splitter.min_rows - COUNT_TOLERANCE);
            (splitter.min_rows, min_rows_to_split) = (0.0, 0.0);
        }
        Self {
            splitter,
            response,
            criterion,
            header: header_of(data, params, response),
            min_rows_to_split,
            n_values_kept: None,
            leaf_rows: None,
            skipped: None,
        }
    }

    fn grow(&mut self, root: PendingNode<C>) -> Result<Tree> {
        root.state.iter().try_for_each(|state| self.watch_size(&state.node.rows))?;
        match self.splitter.params.max_leaf_nodes {
            usize::MAX => self.depth_first(root),
            _ => self.best_first(root),
        }
    }

    #[inline]
    fn write(
        &self,
        builder: &mut Builder,
        summary: &Summary,
        context: &NodeContext,
        split: Option<Split>,
    ) -> Result<()> {
        builder.make_room()?;
        let constrained =
            self.header.has_unconstrained.then(|| constrained_values(self.response, summary, context));
        builder.push(summary.stats, constrained.as_ref().unwrap_or(&summary.values), split);
        Ok(())
    }

    #[inline]
    fn may_split(&self, summary: &Summary, context: &NodeContext) -> bool {
        let (splitter, stats) = (&self.splitter, &summary.stats);
        let is_nearly_pure = splitter.params.selection == Selection::C45 && {
            let weights = &summary.values[..splitter.task.width()];
            stats.weight - weights[first_largest(weights)] < splitter.weight_of_count(COUNT_TOLERANCE)
        };
        context.forced.is_some()
            || !(summary.is_pure || is_nearly_pure)
                && context.depth < splitter.params.max_depth
                && stats.rows >= self.min_rows_to_split - COUNT_TOLERANCE
                && stats.weight >= 2.0 * splitter.min_weight * (1.0 - TIE_TOLERANCE)
    }

    /// A node that inherits no indexes.
    fn pending(&self, rows: Rows, summary: Summary, context: NodeContext) -> PendingNode<C> {
        let state = self.may_split(&summary, &context).then(|| {
            Box::new(SearchState {
                node: NodeRows::new(self.criterion.clone(), self.response, rows, &summary),
                columns: self.columns(&context),
            })
        });
        PendingNode { summary, context, state }
    }

    /// As in `SearchState`, with no index built yet.
    fn columns(&self, context: &NodeContext) -> Vec<Column<C>> {
        let splitter = &self.splitter;
        let n_carried = if splitter.strategy.draws_features() { 0 } else { splitter.data.features.len() };
        (0..n_carried).filter(|&it| context.constraints.allows(it)).map(Column::new).collect()
    }

    #[inline]
    fn ready(&self, child: Child<C>) -> PendingNode<C> {
        match child {
            Child::Ready(pending) => pending,
            Child::Deferred { own, spread, share, context } => {
                let rows = own.joined(&spread, share);
                let summary = self.response.summarize(&rows);
                self.pending(rows, summary, context)
            }
        }
    }

    /// The threads, if they are to share this node's features.
    fn workers_for(&self, rows: &Rows) -> Option<&Workers> {
        self.splitter.strategy.shares_features(rows.len()).then_some(self.splitter.workers)
    }

    /// Records the rows of a node that will not be split, if the caller wants them.
    #[inline]
    fn finish_leaf(&self, node: NodeRows<C>) {
        if let Some(leaf_rows) = self.leaf_rows {
            leaf_rows.lock().expect("pushing does not panic").push(node.rows.ids);
        }
    }

    /// The node's best split, if it has one that is worth making.
    fn plan(&self, pending: &mut PendingNode<C>) -> Result<Option<Plan<C>>> {
        let Some(mut state) = pending.state.take() else { return Ok(None) };
        self.splitter.workers.check()?;
        if let Some(number) = pending.context.forced {
            match self.splitter.search(&state.node, &pending.summary, &pending.context).forced(number) {
                Ok(candidate) => return Ok(Some(Plan { state, candidate, decrease: f64::INFINITY })),
                Err(reason) => self.skip(number, &reason)?,
            }
            pending.context.forced = None;
            if !self.may_split(&pending.summary, &pending.context) {
                return Ok(None);
            }
        }
        let search = self.splitter.search(&state.node, &pending.summary, &pending.context);
        if let Some(candidate) = search.best(&mut state.columns, self.workers_for(&state.node.rows))? {
            let decrease = (candidate.decrease / state.node.criterion.scales().cost).max(0.0);
            if self.is_enough(decrease, &pending.summary.stats) {
                return Ok(Some(Plan { state, candidate, decrease }));
            }
        }
        self.finish_leaf(state.node);
        Ok(None)
    }

    #[cold]
    fn skip(&self, number: usize, reason: &str) -> Result<()> {
        let name = &self.splitter.params.forced[number].name;
        let skipped =
            self.skipped.ok_or_else(|| Error::Input(format!("{name} cannot be made, since {reason}.")))?;
        skipped.lock().expect("pushing does not panic").push(number);
        Ok(())
    }

    fn is_enough(&self, decrease: f64, stats: &Stats) -> bool {
        let Splitter { params, task, units, root_weight, .. } = self.splitter;
        let least = (params.min_impurity_decrease * root_weight).max(params.min_gain * stats.weight);
        let tolerance = stats.tie_tolerance(task);
        (!params.requires_gain || decrease > tolerance)
            && (least == 0.0 || decrease + tolerance >= units.kept_impurity(least))
    }

    /// The candidate as a split, with any surrogates, and each row's branch.
    #[inline]
    fn route(
        &self,
        pending: &PendingNode<C>,
        state: &SearchState<C>,
        candidate: &Candidate,
        workers: &Workers,
    ) -> Result<(Split, Vec<u32>)> {
        let (Splitter { data, params, .. }, rows) = (self.splitter, &state.node.rows);
        let mut split = candidate.split(&self.splitter);
        // Surrogates are found from the rows with a known value, and only then route the others.
        let missing = match (params.missing, &split.missing) {
            (MissingPolicy::Separate, &Missing::Branch(branch)) => branch,
            _ => UNROUTED,
        };
        let feature = &data.features[candidate.feature];
        let found = candidate.by_rank().and_then(|by_rank| route_found(feature, by_rank, missing, rows));
        let is_routed = found.is_some() && missing != UNROUTED;
        let mut branches = found.unwrap_or_else(|| route_known(&split, data, rows));
        if let (MissingPolicy::Surrogate(max @ 1..), &Missing::Branch(fallback)) =
            (params.missing, &split.missing)
        {
            let search = self.splitter.search(&state.node, &pending.summary, &pending.context);
            let mut ranked = self.surrogates(&search, &state.columns, candidate, &branches, workers)?;
            ranked.truncate(max);
            if !ranked.is_empty() {
                ranked.shrink_to_fit();
                let weights = candidate.weights();
                let majority = Some(weights[fallback as usize] / weights.iter().sum::<f64>());
                split.missing = Missing::Surrogates(Box::new(Surrogates { ranked, fallback, majority }));
            }
        }
        if !is_routed && feature.has_missing {
            // C4.5's pruning may bring other rows to this split.
            split.had_missing = params.selection == Selection::C45 || branches.contains(&UNROUTED);
            route_missing(&split, data, rows, &mut branches);
        }
        Ok((split, branches))
    }

    /// Carries out the plan: routes the node's rows, and makes its children.
    fn expand(&self, pending: &PendingNode<C>, plan: Plan<C>) -> Result<(Split, Children<C>)> {
        let (Plan { mut state, candidate, .. }, params) = (plan, self.splitter.params);
        state.columns.retain(|column| !column.is_constant());
        let workers = self.workers_for(&state.node.rows).unwrap_or(&INLINE);
        let (split, branches) = self.route(pending, &state, &candidate, workers)?;
        let n_branches = split.n_branches();
        self.count_nodes(n_branches)?;
        let context = |branch| pending.context.child(branch, &candidate, params);
        if n_branches == 2 && !(split.missing == Missing::Spread && branches.contains(&UNROUTED)) {
            let contexts = [context(0), context(1)];
            if let Some(allowed) = contexts[0].constraints.allowed() {
                state.columns.retain(|column| allowed.binary_search(&column.feature).is_ok());
            }
            let [first, second] = self.partition(state, branches, contexts, workers)?;
            return Ok((split, SmallVec::from_buf([Child::Ready(first), Child::Ready(second)])));
        }
        let parts = partition_rows(&state.node.rows, &branches, n_branches, self.response);
        let spread = Arc::new(parts.spread);
        let children = parts.branches.into_iter().enumerate().map(|(branch, (own, share))| Child::Deferred {
            own,
            spread: Arc::clone(&spread),
            share,
            context: context(branch),
        });
        Ok((split, children.collect()))
    }

    fn surrogates(
        &self,
        search: &NodeSearch<C>,
        columns: &[Column<C>],
        primary: &Candidate,
        branches: &[u32],
        workers: &Workers,
    ) -> Result<Vec<Surrogate>> {
        let Splitter { data, params, .. } = self.splitter;
        let n_unindexed = if self.splitter.strategy.draws_features() { data.features.len() } else { 0 };
        let unindexed = Vec::from_iter((0..n_unindexed).map(Column::new));
        // As a surrogate, a monotonic feature could move a prediction in either direction.
        let may_stand_in =
            |it: &&Column<C>| it.feature != primary.feature && params.direction(it.feature) == 0;
        let others = Vec::from_iter(columns.iter().chain(&unindexed).filter(may_stand_in));
        search.surrogates(&others, branches, primary.weights(), workers)
    }
}

fn header_of(data: &Dataset, params: &Params, response: &impl Response) -> Header {
    let (task, has_unconstrained) = (response.task(), !params.monotonic.is_empty());
    let is_weighted = response.targets().is_some_and(|targets| targets.weights.is_some());
    Header {
        task,
        n_features: data.features.len(),
        has_class_rows: task.has_classes() && (has_unconstrained || is_weighted),
        has_shares: task.has_classes() && has_unconstrained,
        has_unconstrained,
        units: response.units(),
    }
}

/// A node's values under monotonic constraints: its prediction clamped to the bounds (for classes, as
/// shares), then any row counts by class, then its unconstrained values.
pub(crate) fn constrained_values(
    response: &impl Response,
    summary: &Summary,
    context: &NodeContext,
) -> Values {
    let (task, [least, most]) = (response.task(), context.constraints.bounds());
    let real = |kept: f64| response.targets().map_or(kept, |targets| targets.real_number(kept));
    let mut values = summary.values.clone();
    values.extend_from_slice(&summary.values[..task.width()]);
    match task.n_classes {
        0 => values[0] = values[0].clamp(real(least), real(most)),
        1 => values[0] = 1.0,
        _ => {
            values[1] = (values[1] / (values[0] + values[1])).clamp(least, most);
            values[0] = 1.0 - values[1];
        }
    }
    values
}
