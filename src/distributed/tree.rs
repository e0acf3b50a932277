//! A single tree: what the client asks, and how a shard answers.

use serde::{Deserialize, Serialize};

use super::node_ranges::{NodeRanges, count, histograms_in};
use super::{Exchange, Progress, Shard};
use crate::data::Dataset;
use crate::data::targets::{Labels, Targets};
use crate::error::{Result, require};
use crate::grow::{Job, Training, TreeRequest, TreeSettings, Wanted, grow_from_histograms};
use crate::impurity::Criterion;
use crate::model::tree::{Task, Tree};
use crate::node_index::{Counted, NodeRows};
use crate::params::{Impurity, MissingPolicy, Params, RowLimit, Selection};
use crate::prune::cost_complexity;
use crate::util::totals::Totals;

/// What lets a shard choose the client's criterion and units.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Setting {
    n_targets: usize,
    n_classes: usize,
    impurity: Impurity,
    /// As in `Targets::of_part`.
    largest: [f64; 2],
    min_samples_leaf: RowLimit,
}

#[derive(Serialize, Deserialize)]
pub struct Request(Setting, TreeRequest);

/// `data` has the bins. `largest` has the largest magnitude of a label, and the largest weight if there are any.
pub fn fit_tree(
    data: &Dataset,
    (task, impurity): (Task, Impurity),
    largest: (f64, Option<f64>),
    (params, ccp_alpha): (&Params, f64),
    exchange: &mut Exchange,
) -> Result<Tree> {
    require(
        impurity != Impurity::AbsoluteError
            && params.missing == MissingPolicy::Separate
            && params.selection != Selection::C45,
        "These settings need the rows themselves, and not just their histograms.",
    )?;
    let (weights, largest) = (largest.1.map(|_| &[][..]), [largest.0, largest.1.unwrap_or(1.0)]);
    let labels = if task.has_classes() {
        Labels::Classes(Vec::new().into())
    } else {
        Labels::Numbers(Vec::new().into())
    };
    let targets = Targets::of_part(task, impurity, labels, weights, largest)?;
    let training = Training::new(data, &targets, params)?;
    let (Task { n_targets, n_classes }, min_samples_leaf) = (task, params.min_samples_leaf);
    let tree = training
        .dispatch(Grow(Setting { n_targets, n_classes, impurity, largest, min_samples_leaf }, exchange))?;
    let forced = training.forced_nodes(&tree, &[]);
    cost_complexity::prune(tree, ccp_alpha, &forced)
}

struct Grow<'a, 'e>(Setting, &'a mut Exchange<'e>);

impl Job for Grow<'_, '_> {
    type Output = Result<Tree>;

    fn run<'t>(
        self,
        training: Training<'t>,
        criterion: impl Criterion<Response = Targets<'t>>,
    ) -> Result<Tree> {
        let mut ask = |mut trees: Vec<TreeRequest>| {
            let replies = super::Request::Tree(Request(self.0, trees.remove(0))).send(self.1)?;
            Ok(replies.expect("a tree's request leaves nothing out"))
        };
        let trees = vec![TreeSettings {
            params: training.params,
            response: training.targets,
            criterion,
            least_decrease: 0.0,
        }];
        Ok(grow_from_histograms(training.data, trees, &mut ask)?.remove(0).tree)
    }
}

impl Request {
    pub(super) fn answer(self, shard: &Shard, progress: &mut Progress) -> Result<Vec<u8>> {
        let Self(Setting { n_targets, n_classes, impurity, largest, min_samples_leaf }, tree) = self;
        let (task, params) =
            (Task { n_targets, n_classes }, Params { min_samples_leaf, ..Params::default() });
        let targets =
            Targets::of_part(task, impurity, shard.labels.borrowed(), shard.weights.as_deref(), largest)?;
        progress.nodes.resize_with(1, NodeRanges::default);
        let nodes = &mut progress.nodes[0];
        if !nodes.can_follow(&tree.routings) {
            nodes.reset(0..shard.n_trained as u32);
        }
        nodes.follow(&tree.routings, &shard.data);
        Ok(Training::new(&shard.data, &targets, &params)?.dispatch(Answer(tree, nodes)))
    }
}

struct Answer<'a>(TreeRequest, &'a NodeRanges);

impl Job for Answer<'_> {
    type Output = Vec<u8>;

    fn run<'t>(self, training: Training<'t>, criterion: impl Criterion<Response = Targets<'t>>) -> Vec<u8> {
        let (Training { data, targets, .. }, width) = (training, criterion.width());
        let features = Vec::from_iter(0..data.features.len());
        let (mut block, mut reply) = (NodeRows::empty(criterion), Vec::new());
        for query in self.0.queries {
            let ids = self.1.of(query.node);
            let totals = match query.wanted {
                Wanted::Tally(origins) => targets.tally(ids, &origins),
                Wanted::Histograms(encoding) => {
                    let (summary, mut sums) = (encoding.summary(), vec![0; Counted::n_cells(data, width)]);
                    let encode = |block: &mut NodeRows<_>| block.encode(targets, &summary);
                    count(
                        (data, &features),
                        ids,
                        &mut histograms_in(&mut sums, data, width),
                        &mut block,
                        encode,
                    );
                    Totals { sums, maxima: Vec::new() }
                }
            };
            totals.pack(&mut reply);
        }
        reply
    }
}
