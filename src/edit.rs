//! Editing a fitted tree with rows at hand: new statistics, a new split at one node, or a node's candidates.

use crate::data::rows::Rows;
use crate::data::targets::{Summary, Values};
use crate::data::{Feature, with_ranks};
use crate::error::{Result, require};
use crate::grow::branch_rows::{UNROUTED, divide_rows, route_known, route_missing};
use crate::grow::{Start, Training, constrained_values};
use crate::model::rule::margin_of;
use crate::model::rule::{Rule, Split};
use crate::model::tree::{Builder, Stats, Tree};
use crate::params::{MissingPolicy, Params};
use crate::prune::cost_complexity;
use crate::split::NodeContext;
use crate::util::parallel::Workers;

/// The same splits, with the statistics of the rows of `training`.
pub fn refit(tree: &Tree, training: &Training, workers: &Workers) -> Result<Tree> {
    rebuilt(tree, training, workers, |_, _| Ok(None))
}

/// As `refit`, but `node` gets the first of `training`'s forced splits, and grows afresh below it.
pub fn resplit(
    tree: &Tree,
    training: &Training,
    node: usize,
    ccp_alpha: f64,
    workers: &Workers,
) -> Result<Tree> {
    let n_other_leaves = tree.collapsed(|id| id == node)?.n_leaves() - 1;
    let max_leaf_nodes = match training.params.max_leaf_nodes {
        usize::MAX => usize::MAX,
        limit => limit.saturating_sub(n_other_leaves),
    };
    let params = &Params { max_leaf_nodes, ..training.params.clone() };
    let root_weight = training.targets.summarize(&training.all_rows()).stats.weight;
    rebuilt(tree, training, workers, |id, Start { rows, context }| {
        if id != node {
            return Ok(None);
        }
        require(!rows.is_empty(), &format!("No row reaches node {node}, so it cannot be split."))?;
        let start = Start { rows: rows.clone(), context: NodeContext { forced: Some(0), ..context.clone() } };
        let subtree = Training { params, ..*training }.grow_from(start, workers)?;
        // Alpha prices a leaf in shares of the whole tree's weight.
        let alpha = ccp_alpha * (root_weight / subtree.nodes()[0].stats.weight);
        cost_complexity::prune(subtree, alpha, &[0]).map(Some)
    })
}

/// Each feature's best split of the rows that reach `node`, with its impurity decrease.
pub fn candidates(
    tree: &Tree,
    training: &Training,
    node: usize,
    workers: &Workers,
) -> Result<Vec<(Split, f64)>> {
    check_suits(tree, training)?;
    require(node < tree.nodes().len(), "There is no such node.")?;
    let (mut id, mut start) = (0, root(training)?);
    while id != node && !start.rows.is_empty() {
        // In preorder, a node's descendants come before its next sibling.
        let branch = tree.children(id).partition_point(|&child| child as usize <= node) - 1;
        let split = tree.split(id).expect("it has children");
        start = descend(split, start, training).1.swap_remove(branch);
        id = tree.children(id)[branch] as usize;
    }
    if start.rows.is_empty() { Ok(Vec::new()) } else { training.candidates(start, workers) }
}

fn check_suits(tree: &Tree, training: &Training) -> Result<()> {
    let (own, new) = (tree.header(), training.header());
    require((own.task, own.n_features) == (new.task, new.n_features), "These rows do not suit the tree.")
}

fn root(training: &Training) -> Result<Start> {
    let rows = training.all_rows();
    require(!rows.is_empty(), "Every training row has a weight of zero.")?;
    Ok(Start { rows, context: NodeContext::root(training.params.seed) })
}

/// Takes the rows down the tree, and writes each node, or else the subtree that `replace` gives for it.
fn rebuilt(
    tree: &Tree,
    training: &Training,
    workers: &Workers,
    replace: impl Fn(usize, &Start) -> Result<Option<Tree>>,
) -> Result<Tree> {
    check_suits(tree, training)?;
    let header = training.header();
    let (mut builder, width) = (Builder::new(header, tree.nodes().len()), header.task.width());
    // With each node, what it predicts if no row reaches it.
    let mut waiting = vec![(0, root(training)?, Values::new())];
    while let Some((id, start, inherited)) = waiting.pop() {
        workers.check()?;
        if let Some(subtree) = replace(id, &start)? {
            for (id, node) in subtree.nodes().iter().enumerate() {
                builder.push(node.stats, subtree.values(id), subtree.split(id).cloned());
            }
            continue;
        }
        let (stats, values) = match start.rows.is_empty() {
            true => (Stats::default(), inherited),
            false => {
                let summary = training.targets.summarize(&start.rows);
                let constrained = || constrained_values(training.targets, &summary, &start.context);
                (summary.stats, header.has_unconstrained.then(constrained).unwrap_or(summary.values))
            }
        };
        let split = tree.split(id).map(|split| {
            let mut prediction = Values::from_slice(&values[..header.values_per_node()]);
            prediction[..width].iter_mut().for_each(|value| *value /= header.total_of(&stats));
            prediction[width..].fill(0.0);
            let (split, branches) = descend(split, start, training);
            let children = tree.children(id).iter().zip(branches).rev();
            waiting.extend(children.map(|(&child, start)| (child as usize, start, prediction.clone())));
            split
        });
        builder.push(stats, &values, split);
    }
    Ok(builder.finish())
}

/// The split as it stands for these rows, and what each of its branches gets.
fn descend(split: &Split, Start { rows, context }: Start, training: &Training) -> (Split, Vec<Start>) {
    let (Training { data, targets, params, .. }, mut split) = (*training, split.clone());
    split
        .rules_mut()
        .for_each(|(feature, rule)| narrow_margin(rule, &data.features[feature as usize], &rows));
    let (feature, mut branches) = (split.feature as usize, route_known(&split, data, &rows));
    split.had_missing = branches.contains(&UNROUTED);
    let is_monotonic = params.direction(feature) != 0 && !split.rule.parts_only_missing() && !rows.is_empty();
    // As in the search, missing values count towards the middle only if they are given a branch.
    let known = (is_monotonic && params.missing != MissingPolicy::Separate).then(|| branches.clone());
    if split.had_missing {
        route_missing(&split, data, &rows, &mut branches);
    }
    let middle = is_monotonic.then(|| middle(&rows, known.as_ref().unwrap_or(&branches), &context, training));
    let parts = divide_rows(rows, &branches, split.n_branches(), targets).into_iter().enumerate();
    let starts =
        parts.map(|(branch, rows)| Start { rows, context: context.through(feature, branch, middle, params) });
    let starts = starts.collect();
    (split, starts)
}

/// The prediction that neither branch of a monotonic split may cross. One without rows predicts as its parent.
fn middle(rows: &Rows, branches: &[u32], context: &NodeContext, training: &Training) -> f64 {
    let [least, most] = context.constraints.bounds();
    let [first, second] = [0, 1].map(|branch| {
        let mut own = Rows::default();
        rows.iter().zip(branches).filter(|it| *it.1 == branch).for_each(|(row, _)| own.push(row.0, row.1));
        let Summary { stats, values, locations, .. } =
            training.targets.summarize(if own.is_empty() { rows } else { &own });
        locations
            .first()
            .map_or_else(|| values[1] / stats.weight, |location| location.centre)
            .clamp(least, most)
    });
    first.midpoint(second)
}

/// Keeps a threshold's margin clear of these rows' values too.
fn narrow_margin(rule: &mut Rule, feature: &Feature, rows: &Rows) {
    let Rule::Threshold { at, margin } = rule else { return };
    let n_first = feature.n_ranks_up_to(*at);
    // Subtraction wraps on the wrong side, so each minimum is the distance to the nearest rank on its own side.
    let [below, above] = with_ranks!(&feature.ranks, rank_of => {
        rows.ids.iter().map(|&id| rank_of(id)).fold([u32::MAX; 2], |[below, above], rank| {
            [below.min(n_first.wrapping_sub(rank + 1)), above.min(rank.wrapping_sub(n_first))]
        })
    });
    let nearest = [
        n_first.checked_sub(below.saturating_add(1)),
        n_first.checked_add(above).filter(|_| above < 1 << 31),
    ];
    let [low, high] = nearest.map(|rank| rank.map_or(f64::NAN, |rank| feature.value_of_rank(rank)));
    if !(low.is_nan() && high.is_nan()) {
        *margin = margin.min(margin_of(*at, low, high));
    }
}
