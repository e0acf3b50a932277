//! Growth when the rows are on other machines, which send their histograms.
//!
//! Nodes are searched by `Grower::plan`, and splits are taken by the best-first `Frontier`. A round trip is
//! slow, so each also carries out every split that seems likely to get its turn. Whether that work is used or
//! discarded, the tree is the same.

mod node;
pub mod query;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::take;

use node::{BestSplit, Node};
use query::{Query, Routing, TreeRequest, Wanted};

use super::best_first::Frontier;
use super::{Grower, PendingNode, Plan, SearchState};
use crate::data::Dataset;
use crate::data::targets::Summary;
use crate::error::Result;
use crate::impurity::{Criterion, Response, add};
use crate::model::tree::Tree;
use crate::node_index::{Counted, NodeRows};
use crate::params::Params;
use crate::split::strategy::Tuning;
use crate::util::exact_sum::ExactSum;
use crate::util::parallel::INLINE;
use crate::util::totals::Replies;

/// No more splits are carried out early once a reply would have this many cells.
const MAX_REPLY_CELLS: usize = 1 << 22;
/// Beyond this many cells, a node's histograms are not kept, and both its children are counted.
const MAX_KEPT_CELLS: usize = 1 << 23;

/// A split is carried out early only if its decrease is this share of one that is expected to be taken. A lower
/// share wastes counting, and a higher one round trips.
const LIKELY_SHARE: f64 = 0.75;

/// One round trip, with a request for each tree.
pub type Ask<'a> = dyn FnMut(Vec<TreeRequest>) -> Result<Replies<Vec<u8>>> + 'a;

pub struct TreeSettings<'a, C: Criterion> {
    pub params: &'a Params,
    pub response: &'a C::Response,
    pub criterion: C,
    /// A guess at `Grown::least_decrease`, or 0. It affects only which splits are carried out early.
    pub least_decrease: f64,
}

pub struct Grown {
    pub tree: Tree,
    /// Every split that was carried out, taken or not.
    pub routings: Vec<Routing>,
    /// For each node that those make, the node of `tree` that it is, or the leaf that it lies below.
    pub ids: Vec<usize>,
    /// The least decrease of a split, if `max_leaf_nodes` stopped the tree, or else 0.
    pub least_decrease: f64,
}

/// Grows the trees side by side, so that they share round trips. `data` describes the bins, and has no rows.
pub fn grow_from_histograms<C: Criterion>(
    data: &Dataset,
    trees: Vec<TreeSettings<C>>,
    ask: &mut Ask,
) -> Result<Vec<Grown>> {
    let mut roots =
        Vec::from_iter(trees.iter().map(|TreeSettings { params, response, criterion, .. }| {
            Node::root(criterion.clone(), response, params.seed, !params.forced.is_empty())
        }));
    // Only a single tree can need a second turn.
    while roots.iter().any(|root| root.summary.is_none()) {
        let request = |root: &Node<C>| {
            TreeRequest::of_root(if root.encoding.is_some() { root.histograms() } else { root.tally() })
        };
        let mut replies = ask(roots.iter().map(request).collect())?;
        for (root, TreeSettings { response, criterion, .. }) in roots.iter_mut().zip(&trees) {
            if root.encoding.is_some() {
                let counted = root.counted.insert(Counted::new(replies.read().sums, data, criterion.width()));
                root.summary = criterion.summarize(response, &counted.total(criterion), &[]);
            } else {
                root.take_tally(response, &replies.read());
            }
        }
    }
    let growers = Vec::from_iter(trees.iter().zip(&roots).map(|(tree, root)| {
        let summary = root.summary.as_ref().expect("it was waited for");
        let settings = (data, tree.params, &Tuning::FASTEST);
        let grower = Grower::of_root(
            settings,
            tree.response,
            tree.criterion.clone(),
            (summary, summary.stats.rows as usize),
            &INLINE,
        );
        Grower { n_values_kept: Some(Default::default()), ..grower }
    }));
    let growths = growers
        .iter()
        .zip(roots)
        .zip(&trees)
        .map(|((grower, root), tree)| Growth::new(grower, root, tree.least_decrease, trees.len()));
    let mut growths = growths.collect::<Result<Vec<_>>>()?;
    loop {
        let requests = growths.iter_mut().map(Growth::advance).collect::<Result<Vec<_>>>()?;
        if requests.iter().all(|request| request.queries.is_empty()) {
            return growths.into_iter().map(Growth::finish).collect();
        }
        let mut replies = ask(requests)?;
        growths.iter_mut().try_for_each(|growth| growth.receive(&mut replies))?;
    }
}

struct Growth<'g, 'a, C: Criterion> {
    grower: &'g Grower<'a, C>,
    frontier: Frontier<'g, 'a, C>,
    /// In the order of creation, with those that were made early.
    nodes: Vec<Node<C>>,
    /// For each of the frontier's nodes, its number in `nodes`.
    numbers: Vec<usize>,
    routings: Vec<Routing>,
    /// What the next request asks, and what each of those replies is for.
    queries: Vec<Query>,
    awaited: Vec<Awaited>,
    /// As in `TreeSettings`.
    least_decrease: f64,
    /// How many trees share the limits on cells.
    n_trees: usize,
    n_kept_cells: usize,
}

enum Awaited {
    Tally(usize),
    Histograms(usize),
    /// A node's histograms, and its sibling's by subtraction from the parent's.
    Both([usize; 2], Counted),
}

impl<'g, 'a, C: Criterion> Growth<'g, 'a, C> {
    fn new(grower: &'g Grower<'a, C>, root: Node<C>, least_decrease: f64, n_trees: usize) -> Result<Self> {
        let mut growth = Self {
            grower,
            frontier: Frontier::new(grower),
            nodes: vec![root],
            numbers: Vec::new(),
            routings: Vec::new(),
            queries: Vec::new(),
            awaited: Vec::new(),
            least_decrease,
            n_trees,
            n_kept_cells: 0,
        };
        growth.settle(0)?;
        Ok(growth)
    }

    /// Takes splits until one needs a reply. The request has no queries once the tree is whole.
    fn advance(&mut self) -> Result<TreeRequest> {
        if self.numbers.is_empty() {
            let Some(root) = self.nodes[0].planned.take() else { return Ok(self.request()) };
            self.frontier.add(root);
            self.numbers.push(0);
        }
        while let Some(turn) = self.frontier.next_turn() {
            let number = self.numbers[turn.node()];
            if self.nodes[number].children.is_empty() {
                self.expand(number, turn.has_room)?;
            }
            let children = self.nodes[number].children.clone();
            if self.nodes[children.clone()].iter().any(|child| child.planned.is_none()) {
                self.look_ahead(number)?;
                return Ok(self.request());
            }
            let planned =
                self.nodes[children.clone()].iter_mut().filter_map(|it| it.planned.take()).collect();
            let split = self.nodes[number].best.as_ref().expect("it was queued").split.clone();
            self.frontier.complete(turn, split, planned);
            self.numbers.extend(children);
        }
        self.awaited.clear();
        Ok(TreeRequest::default())
    }

    fn request(&mut self) -> TreeRequest {
        TreeRequest { routings: self.routings.clone(), queries: take(&mut self.queries) }
    }

    /// Carries out the splits that would be taken if no node yet to be searched had a better one. That of
    /// node `next` is sure to be.
    fn look_ahead(&mut self, next: usize) -> Result<()> {
        let (data, width) = (self.grower.splitter.data, self.grower.criterion.width());
        let (n_node_cells, n_tally_cells) = (Counted::n_cells(data, width), width * ExactSum::N_CELLS / 4);
        let (mut n_spare_leaves, mut n_cells) = (self.grower.splitter.params.max_leaf_nodes - 1, 0);
        let next = self.nodes[next].best.as_ref().expect("it has a split").decrease;
        let least = LIKELY_SHARE * self.least_decrease.min(next);
        let (mut queue, mut found) = (BinaryHeap::new(), 0..1);
        while n_cells < MAX_REPLY_CELLS / self.n_trees {
            // Non-negative floats are ordered like their bits.
            queue.extend(
                found.filter_map(|at| Some((self.nodes[at].best.as_ref()?.decrease.to_bits(), Reverse(at)))),
            );
            let Some((_, Reverse(number))) = queue.pop() else { break };
            let best = self.nodes[number].best.as_ref().expect("it was queued");
            n_spare_leaves = n_spare_leaves.saturating_sub(best.routing.n_branches - 1);
            // The children of the last split need no search.
            if n_spare_leaves == 0 {
                break;
            }
            found = self.nodes[number].children.clone();
            if found.is_empty() && best.decrease >= least {
                let (n_filled, n_asked) =
                    (best.n_rows as usize * data.features.len() * width, self.queries.len());
                self.expand(number, true)?;
                let counted =
                    self.queries[n_asked..].iter().filter(|it| matches!(it.wanted, Wanted::Histograms(_)));
                let n_sent = counted.count() * n_node_cells;
                // An empty cell is sent as half a byte.
                n_cells += n_sent.min(n_filled) + n_sent / 16 + n_tally_cells;
            }
        }
        Ok(())
    }

    /// Makes a node's children, and asks for what their searches need.
    fn expand(&mut self, number: usize, has_room: bool) -> Result<()> {
        let (grower, first) = (self.grower, self.nodes.len());
        let parent = &mut self.nodes[number];
        let best = parent.best.as_mut().expect("it has a split");
        let (children, largest, kept) =
            (take(&mut best.children), first + best.largest, parent.counted.take());
        let numbers = first..first + children.len();
        grower.count_nodes(children.len())?;
        self.routings.push(best.routing.clone());
        parent.children = numbers.clone();
        self.n_kept_cells -= kept.as_ref().map_or(0, |kept| kept.cells.len());
        self.nodes.extend(children);
        self.nodes[first..].iter_mut().for_each(|child| child.has_room = has_room);
        let mut counted = Vec::from_iter(numbers.clone().filter(|&child| self.may_split(&self.nodes[child])));
        for child in numbers.clone() {
            if self.nodes[child].summary.is_none() {
                self.ask(Awaited::Tally(child));
            }
        }
        if let Some(kept) = kept.filter(|_| counted.contains(&largest)) {
            self.ask(Awaited::Both([if largest == first { first + 1 } else { first }, largest], kept));
            counted.clear();
        }
        counted.into_iter().for_each(|child| self.ask(Awaited::Histograms(child)));
        numbers.into_iter().try_for_each(|child| self.settle(child))
    }

    /// Before its summary is known, whether it might.
    fn may_split(&self, node: &Node<C>) -> bool {
        let is_shallow = node.context.depth < self.grower.splitter.params.max_depth;
        let may_split =
            node.summary.as_ref().map_or(is_shallow, |it| self.grower.may_split(it, &node.context));
        node.context.forced.is_some() || node.has_room && may_split
    }

    fn ask(&mut self, awaited: Awaited) {
        let (node, wanted) = match awaited {
            Awaited::Tally(node) => (node, self.nodes[node].tally()),
            Awaited::Histograms(node) | Awaited::Both([node, _], _) => (node, self.nodes[node].histograms()),
        };
        self.nodes[node].n_awaited += 1;
        if let Awaited::Both([_, sibling], _) = awaited {
            self.nodes[sibling].n_awaited += 1;
        }
        self.queries.push(Query { node, wanted });
        self.awaited.push(awaited);
    }

    fn receive(&mut self, replies: &mut Replies<Vec<u8>>) -> Result<()> {
        let (data, width) = (self.grower.splitter.data, self.grower.criterion.width());
        for awaited in take(&mut self.awaited) {
            let totals = replies.read();
            let answered = match awaited {
                Awaited::Tally(number) => {
                    self.nodes[number].take_tally(self.grower.response, &totals);
                    vec![number]
                }
                Awaited::Histograms(number) => {
                    self.nodes[number].counted = Some(Counted::new(totals.sums, data, width));
                    vec![number]
                }
                Awaited::Both([number, sibling], parents) => {
                    self.nodes[sibling].counted = Some(parents.without(&totals.sums));
                    self.nodes[number].counted = Some(Counted::new(totals.sums, data, width));
                    vec![number, sibling]
                }
            };
            for number in answered {
                self.nodes[number].n_awaited -= 1;
                self.settle(number)?;
            }
        }
        Ok(())
    }

    /// Searches a node that waits for no reply, or asks for what it still lacks.
    fn settle(&mut self, number: usize) -> Result<()> {
        let (grower, may_split) = (self.grower, self.may_split(&self.nodes[number]));
        let node = &mut self.nodes[number];
        if node.n_awaited > 0 {
            return Ok(());
        }
        let Some(summary) = node.summary.clone() else {
            self.ask(Awaited::Tally(number));
            return Ok(());
        };
        let mut pending = PendingNode { summary, context: node.context.clone(), state: None };
        if may_split {
            node.check_encoding(grower.response);
            let Some(counted) = node.counted.take() else {
                self.ask(Awaited::Histograms(number));
                return Ok(());
            };
            let (node, columns) =
                (NodeRows::of_counts(node.criterion.clone(), counted), grower.columns(&node.context));
            pending.state = Some(Box::new(SearchState { node, columns }));
        }
        let mut plan = grower.plan(&mut pending)?;
        node.counted = None;
        if let Some(plan) = &mut plan {
            plan.state.columns = Vec::new();
            let counted = *plan.state.node.counted.take().expect("it was searched by them");
            let best = best_split(grower, (number, node), &pending.summary, plan, &counted);
            let n_kept_cells = self.n_kept_cells + counted.cells.len();
            if best.children.len() == 2 && n_kept_cells <= MAX_KEPT_CELLS / self.n_trees {
                (node.counted, self.n_kept_cells) = (Some(counted), n_kept_cells);
            }
            node.best = Some(best);
        }
        node.planned = Some((pending, plan));
        Ok(())
    }

    fn finish(self) -> Result<Grown> {
        let (tree, mut ids) = (self.frontier.finish()?, vec![0; self.nodes.len()]);
        for (number, node) in self.nodes.iter().enumerate() {
            let id = ids[number];
            for (branch, child) in node.children.clone().enumerate() {
                ids[child] = tree.children(id).get(branch).map_or(id, |&child| child as usize);
            }
        }
        let taken = self.numbers.iter().filter(|&&number| !tree.nodes()[ids[number]].is_leaf());
        let least =
            taken.filter_map(|&number| Some(self.nodes[number].best.as_ref()?.decrease)).reduce(f64::min);
        let is_full = self.numbers.len().div_ceil(2) >= self.grower.splitter.params.max_leaf_nodes;
        Ok(Grown {
            least_decrease: least.filter(|_| is_full).unwrap_or(0.0),
            tree,
            routings: self.routings,
            ids,
        })
    }
}

fn best_split<C: Criterion>(
    grower: &Grower<C>,
    (number, node): (usize, &Node<C>),
    summary: &Summary,
    Plan { candidate, decrease, .. }: &Plan<C>,
    counted: &Counted,
) -> BestSplit<C> {
    let (criterion, feature) = (&node.criterion, &grower.splitter.data.features[candidate.feature]);
    let mut split = candidate.split(&grower.splitter);
    feature.between_bins(&mut split.rule);
    let routing = Routing::new(number, &split, feature);
    let mut totals = vec![criterion.zero(); routing.n_branches];
    for (bin, branch) in
        counted.histogram(candidate.feature).chunks(criterion.width()).zip(routing.branches())
    {
        add(&mut totals[branch as usize], bin);
    }
    let children = totals.iter().enumerate().map(|(branch, total)| {
        let mut child = node.child(node.context.child(branch, candidate, grower.splitter.params), summary);
        // Only the summary of gradients follows from their statistic alone.
        if grower.response.targets().is_none() {
            child.summary = criterion.summarize(grower.response, total, &[]);
        }
        child
    });
    let largest = (0..totals.len()).max_by_key(|&branch| criterion.size(&totals[branch]).rows).unwrap_or(0);
    BestSplit {
        children: children.collect(),
        split,
        routing,
        decrease: *decrease,
        n_rows: summary.stats.rows,
        largest,
    }
}
