//! Weakest-link pruning: every subtree that some alpha makes best, found in one pass.

use super::require_room_for_notes;
use crate::error::Result;
use crate::model::tree::Tree;
use crate::util::numeric::Sum;

/// The nested trees that rising alphas leave. Alphas and impurities are in the tree's kept unit.
pub struct Path {
    /// The unpruned tree first, and the root alone last.
    pub stages: Vec<Stage>,
    /// For each node, the first stage in which it has no children.
    pub leaf_from: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Stage {
    /// The least alpha that gives this stage, and how much less still counts as equal to it.
    pub alpha: f64,
    noise: f64,
    /// The leaves' impurities, each by its share of the root's weight.
    pub impurity: f64,
    pub n_leaves: usize,
}

/// What making one inner node a leaf costs and saves, once the weaker links below it have gone.
#[derive(Clone, Copy, Default)]
struct Link {
    alpha: f64,
    rise: f64,
    n_leaves_saved: u32,
    /// The subheaps of a leftist heap, and the length of its rightmost path.
    below: [Option<u32>; 2],
    spine: u32,
}

impl Stage {
    pub fn is_reached_by(&self, alpha: f64) -> bool {
        self.alpha - self.noise <= alpha
    }
}

impl Path {
    pub fn new(tree: &Tree) -> Result<Self> {
        require_room_for_notes(tree)?;
        let (nodes, task) = (tree.nodes(), tree.header().task);
        let root_weight = nodes[0].stats.weight;
        let (links, mut order) = find_links(tree);
        order.sort_unstable();

        let mut cost = Sum::default();
        nodes.iter().filter(|node| node.is_leaf()).for_each(|leaf| cost.add(leaf.stats.cost()));
        let mut stage =
            Stage { alpha: 0.0, noise: 0.0, impurity: cost.total() / root_weight, n_leaves: tree.n_leaves() };
        let mut stages = vec![stage];
        let mut leaf_from =
            Vec::from_iter(nodes.iter().map(|node| if node.is_leaf() { 0 } else { u32::MAX }));
        for id in order.into_iter().map(|key| key as u32 as usize) {
            let link = links[id];
            let alpha = link.alpha / root_weight;
            let noise = nodes[id].stats.noise(task) / root_weight / f64::from(link.n_leaves_saved);
            if stages.len() > 1 && alpha - stage.alpha <= noise.max(stage.noise) {
                stages.pop();
            } else {
                (stage.alpha, stage.noise) = (alpha, noise);
            }
            cost.add(link.rise);
            stage.impurity = cost.total() / root_weight;
            stage.n_leaves -= link.n_leaves_saved as usize;
            leaf_from[id] = stages.len() as u32;
            stages.push(stage);
        }
        // A link that no alpha makes weakest goes with the nearest one above it.
        for id in 0..nodes.len() {
            for &child in tree.children(id) {
                leaf_from[child as usize] = leaf_from[child as usize].min(leaf_from[id]);
            }
        }
        Ok(Self { stages, leaf_from })
    }

    /// The stage that a positive `alpha` prunes to.
    pub fn stage_at(&self, alpha: f64) -> usize {
        self.stages[1..].partition_point(|stage| stage.is_reached_by(alpha))
    }

    /// Each stage's alpha as users give it. Since 0 prunes nothing, links that cost nothing get the
    /// least positive one.
    pub fn real_alphas(&self, tree: &Tree) -> Vec<f64> {
        let real = |stage: &Stage| tree.header().units.real_impurity(stage.alpha).max(f64::MIN_POSITIVE);
        [0.0].into_iter().chain(self.stages[1..].iter().map(real)).collect()
    }

    pub fn tree_at(&self, tree: &Tree, stage: usize) -> Result<Tree> {
        tree.collapsed(|id| self.leaf_from[id] as usize <= stage)
    }
}

/// The tree without the links whose alpha is at most `alpha`.
pub fn prune(tree: Tree, alpha: f64) -> Result<Tree> {
    if alpha <= 0.0 {
        return Ok(tree);
    }
    let path = Path::new(&tree)?;
    path.tree_at(&tree, path.stage_at(tree.header().units.kept_impurity(alpha)))
}

/// Each node's link, and a key for each that is the weakest at some alpha: that alpha's bits, which are in
/// its order, above the node.
///
/// Bottom-up, each subtree keeps a heap of its links. A node's own link takes in those that are at least
/// as strong, since they can only go with it.
fn find_links(tree: &Tree) -> (Vec<Link>, Vec<u128>) {
    let n_nodes = tree.nodes().len();
    let (mut links, mut heaps) = (vec![Link::default(); n_nodes], vec![None; n_nodes]);
    let mut is_kept = vec![false; n_nodes];
    for id in (0..n_nodes).rev() {
        let children = tree.children(id);
        if children.is_empty() {
            continue;
        }
        let mut heap =
            children.iter().fold(None, |heap, &child| merge(&mut links, heap, heaps[child as usize]));
        let (mut rise, mut n_leaves_saved) = (tree.fall(id), children.len() as u32 - 1);
        while let Some(top) =
            heap.filter(|&top| links[top as usize].alpha >= rise / f64::from(n_leaves_saved))
        {
            let strongest = links[top as usize];
            rise += strongest.rise;
            n_leaves_saved += strongest.n_leaves_saved;
            is_kept[top as usize] = false;
            heap = merge(&mut links, strongest.below[0], strongest.below[1]);
        }
        // What is left is weaker, so the new link goes on top.
        let alpha = rise / f64::from(n_leaves_saved);
        links[id] = Link { alpha, rise, n_leaves_saved, below: [heap, None], spine: 1 };
        (heaps[id], is_kept[id]) = (Some(id as u32), true);
    }
    let key = |id: usize| u128::from(links[id].alpha.to_bits()) << 64 | id as u128;
    let keys = (0..n_nodes).filter(|&id| is_kept[id]).map(key).collect();
    (links, keys)
}

/// Joins two heaps, strongest link on top. It recurses along rightmost paths, which have at most 32 links.
fn merge(links: &mut [Link], first: Option<u32>, second: Option<u32>) -> Option<u32> {
    let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
    let is_first_top = links[first as usize].alpha >= links[second as usize].alpha;
    let (top, other) = if is_first_top { (first, second) } else { (second, first) };
    let [left, right] = links[top as usize].below;
    let right = merge(links, right, Some(other));
    let [left_spine, right_spine] = [left, right].map(|heap| heap.map_or(0, |top| links[top as usize].spine));
    links[top as usize].below = if left_spine >= right_spine { [left, right] } else { [right, left] };
    links[top as usize].spine = left_spine.min(right_spine) + 1;
    Some(top)
}
