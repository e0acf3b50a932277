//! Minimal cost-complexity (weakest-link) pruning, with the whole path found in one bottom-up pass.

use crate::error::Result;
use crate::model::tree::Tree;
use crate::util::numeric::Sum;

/// The nested subtrees for increasing alpha. Alphas and impurities are in the tree's kept unit (see `Units`).
pub struct Path {
    /// The unpruned tree first, and last the root alone or the forced splits.
    pub stages: Vec<Stage>,
    /// For each node, the first stage in which it has no children. For a forced split, the number of stages.
    pub leaf_from: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Stage {
    /// The least alpha that gives this stage, and its tie tolerance.
    pub alpha: f64,
    tolerance: f64,
    /// The sum of the leaves' impurities, each weighted by its share of the root's weight.
    pub impurity: f64,
    pub n_leaves: usize,
}

/// The effect of making an inner node a leaf, once its descendants of smaller alpha have been pruned.
#[derive(Clone, Copy, Default)]
struct InnerNode {
    alpha: f64,
    rise: f64,
    n_leaves_saved: u32,
    /// The subheaps of a leftist heap, and the length of its rightmost path.
    below: [Option<u32>; 2],
    spine: u32,
}

impl Stage {
    pub fn is_reached_by(&self, alpha: f64) -> bool {
        self.alpha - self.tolerance <= alpha
    }
}

impl Path {
    /// `forced` has the ids of the splits that are never pruned, in ascending order, with all their ancestors.
    pub fn new(tree: &Tree, forced: &[usize]) -> Self {
        let (nodes, task) = (tree.nodes(), tree.header().task);
        let root_weight = nodes[0].stats.weight;
        let (inner, mut order) = find_alphas(tree, forced);
        order.sort_unstable();

        let mut cost = Sum::default();
        nodes.iter().filter(|node| node.is_leaf()).for_each(|leaf| cost.add(leaf.stats.cost()));
        let mut stage = Stage {
            alpha: 0.0,
            tolerance: 0.0,
            impurity: cost.total() / root_weight,
            n_leaves: tree.n_leaves(),
        };
        let mut stages = vec![stage];
        let mut leaf_from =
            Vec::from_iter(nodes.iter().map(|node| if node.is_leaf() { 0 } else { u32::MAX }));
        for id in order.into_iter().map(|key| key as u32 as usize) {
            let node = inner[id];
            let alpha = node.alpha / root_weight;
            let tolerance =
                nodes[id].stats.tie_tolerance(task) / root_weight / f64::from(node.n_leaves_saved);
            if stages.len() > 1 && alpha - stage.alpha <= tolerance.max(stage.tolerance) {
                stages.pop();
            } else {
                (stage.alpha, stage.tolerance) = (alpha, tolerance);
            }
            cost.add(node.rise);
            stage.impurity = cost.total() / root_weight;
            stage.n_leaves -= node.n_leaves_saved as usize;
            leaf_from[id] = stages.len() as u32;
            stages.push(stage);
        }
        forced.iter().for_each(|&id| leaf_from[id] = stages.len() as u32);
        // A node that is never the weakest link is pruned with its nearest pruned ancestor.
        for id in 0..nodes.len() {
            for &child in tree.children(id) {
                leaf_from[child as usize] = leaf_from[child as usize].min(leaf_from[id]);
            }
        }
        Self { stages, leaf_from }
    }

    /// The stage that a positive `alpha` prunes to.
    pub fn stage_at(&self, alpha: f64) -> usize {
        self.stages[1..].partition_point(|stage| stage.is_reached_by(alpha))
    }

    /// Each stage's alpha in the user's unit. `ccp_alpha=0` prunes nothing, so a later stage with an alpha of
    /// 0 gets the least positive one.
    pub fn real_alphas(&self, tree: &Tree) -> Vec<f64> {
        let real = |stage: &Stage| tree.header().units.real_impurity(stage.alpha).max(f64::MIN_POSITIVE);
        [0.0].into_iter().chain(self.stages[1..].iter().map(real)).collect()
    }

    pub fn tree_at(&self, tree: &Tree, stage: usize) -> Result<Tree> {
        tree.collapsed(|id| self.leaf_from[id] as usize <= stage)
    }
}

/// Makes a leaf of each inner node whose effective alpha is at most `alpha`.
pub fn prune(tree: Tree, alpha: f64, forced: &[usize]) -> Result<Tree> {
    if alpha <= 0.0 {
        return Ok(tree);
    }
    let path = Path::new(&tree, forced);
    path.tree_at(&tree, path.stage_at(tree.header().units.kept_impurity(alpha)))
}

/// Each node's effective alpha, and a sort key for each node that is ever the weakest link. The key is the
/// alpha's bits, which sort as the alpha does, above the node's id.
///
/// Bottom-up, each subtree keeps a leftist max-heap of its inner nodes by alpha. A node absorbs descendants
/// whose alpha is at least its own, since they can only be pruned together with it.
fn find_alphas(tree: &Tree, forced: &[usize]) -> (Vec<InnerNode>, Vec<u128>) {
    let n_nodes = tree.nodes().len();
    let (mut inner, mut heaps) = (vec![InnerNode::default(); n_nodes], vec![None; n_nodes]);
    let mut is_kept = vec![false; n_nodes];
    for id in (0..n_nodes).rev() {
        let children = tree.children(id);
        if children.is_empty() || forced.binary_search(&id).is_ok() {
            continue;
        }
        let mut heap =
            children.iter().fold(None, |heap, &child| merge(&mut inner, heap, heaps[child as usize]));
        let (mut rise, mut n_leaves_saved) = (tree.decrease(id), children.len() as u32 - 1);
        while let Some(top) =
            heap.filter(|&top| inner[top as usize].alpha >= rise / f64::from(n_leaves_saved))
        {
            let strongest = inner[top as usize];
            rise += strongest.rise;
            n_leaves_saved += strongest.n_leaves_saved;
            is_kept[top as usize] = false;
            heap = merge(&mut inner, strongest.below[0], strongest.below[1]);
        }
        // The remaining alphas are smaller, so this node becomes the top of the heap.
        let alpha = rise / f64::from(n_leaves_saved);
        inner[id] = InnerNode { alpha, rise, n_leaves_saved, below: [heap, None], spine: 1 };
        (heaps[id], is_kept[id]) = (Some(id as u32), true);
    }
    let key = |id: usize| u128::from(inner[id].alpha.to_bits()) << 64 | id as u128;
    let keys = (0..n_nodes).filter(|&id| is_kept[id]).map(key).collect();
    (inner, keys)
}

/// Merges two leftist max-heaps. It recurses along rightmost paths, which have at most 32 nodes each.
fn merge(inner: &mut [InnerNode], first: Option<u32>, second: Option<u32>) -> Option<u32> {
    let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
    let is_first_top = inner[first as usize].alpha >= inner[second as usize].alpha;
    let (top, other) = if is_first_top { (first, second) } else { (second, first) };
    let [left, right] = inner[top as usize].below;
    let right = merge(inner, right, Some(other));
    let [left_spine, right_spine] = [left, right].map(|heap| heap.map_or(0, |top| inner[top as usize].spine));
    inner[top as usize].below = if left_spine >= right_spine { [left, right] } else { [right, left] };
    inner[top as usize].spine = left_spine.min(right_spine) + 1;
    Some(top)
}
