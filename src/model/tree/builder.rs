//! Building a tree from its nodes in preorder. Only this writes child ids, so they cannot dangle or loop.

use std::hint::select_unpredictable;

use super::{Header, NO_SPLIT, Node, Stats, Tree};
use crate::error::Result;
use crate::model::rule::Split;
use crate::util::memory;

pub struct Builder {
    /// Until `finish`, each node's `first_child` is its number of children.
    tree: Tree,
    /// How many nodes are still expected: the root, or children of splits already pushed.
    n_vacancies: usize,
    placeholders: Vec<Placeholder>,
}

/// The place of a subtree that another builder makes.
#[derive(Clone, Copy)]
struct Placeholder {
    n_nodes_before: usize,
    n_splits_before: usize,
    part: usize,
}

impl Builder {
    pub fn new(header: Header, n_nodes: usize) -> Self {
        let (nodes, splits) = (Vec::with_capacity(n_nodes), Vec::with_capacity(n_nodes / 2));
        let values = Vec::with_capacity(n_nodes * header.values_per_node());
        let tree = Tree { header, nodes, splits, child_ids: Vec::new(), values, depth: 0 };
        Self { tree, n_vacancies: 1, placeholders: Vec::new() }
    }

    pub fn is_complete(&self) -> bool {
        self.n_vacancies == 0
    }

    /// Fails if one more node would not fit in memory.
    #[inline]
    pub fn make_room(&mut self) -> Result<()> {
        memory::reserve(&mut self.tree.nodes, 1)?;
        memory::reserve(&mut self.tree.splits, 1)?;
        memory::reserve(&mut self.tree.values, self.tree.header.values_per_node())
    }

    /// Appends the next node. Values past `Header::values_per_node` are dropped.
    #[inline]
    pub fn push(&mut self, stats: Stats, values: &[f64], split: Option<Split>) {
        let n_children = split.as_ref().map_or(0, Split::n_branches);
        self.fill_vacancy();
        self.n_vacancies += n_children;
        let tree = &mut self.tree;
        tree.nodes.push(Node { stats, split: NO_SPLIT, first_child: n_children as u32 });
        if let Some(split) = split {
            tree.splits.push(split);
        }
        // Calling `memcpy` for one number would cost more than the rest of this function.
        match &values[..tree.header.values_per_node()] {
            &[value] => tree.values.push(value),
            values => tree.values.extend_from_slice(values),
        }
    }

    /// Skips the next subtree, which `join` will take from `parts[part]`.
    pub fn leave_to(&mut self, part: usize) {
        self.fill_vacancy();
        let (n_nodes_before, n_splits_before) = (self.tree.nodes.len(), self.tree.splits.len());
        self.placeholders.push(Placeholder { n_nodes_before, n_splits_before, part });
    }

    #[inline]
    fn fill_vacancy(&mut self) {
        self.n_vacancies = self.n_vacancies.checked_sub(1).expect("every node but the root has a parent");
    }

    /// Splices `parts` into one tree, whose root is in the first.
    pub fn join(mut parts: Vec<Self>) -> Result<Tree> {
        if parts.len() == 1 {
            return Ok(parts.remove(0).finish());
        }
        assert!(parts.iter().all(Self::is_complete));
        let (header, n_nodes) = (parts[0].tree.header, parts.iter().map(|it| it.tree.nodes.len()).sum());
        memory::require_room(n_nodes * (size_of::<Node>() + size_of::<f64>() * header.values_per_node()))?;
        let (mut whole, width) =
            (Self { n_vacancies: 0, ..Self::new(header, n_nodes) }, header.values_per_node());
        let mut start_on = |part: usize| {
            let Self { tree, placeholders, .. } = std::mem::replace(&mut parts[part], Self::new(header, 0));
            (tree.nodes, tree.values, tree.splits.into_iter(), placeholders.into_iter(), [0, 0])
        };
        let mut reading = vec![start_on(0)];
        while let Some((nodes, values, splits, placeholders, [n_nodes_read, n_splits_read])) =
            reading.last_mut()
        {
            let placeholder = placeholders.next();
            let end = placeholder.map_or(nodes.len(), |placeholder| placeholder.n_nodes_before);
            let n_splits =
                placeholder.map_or(splits.len(), |placeholder| placeholder.n_splits_before - *n_splits_read);
            whole.tree.nodes.extend_from_slice(&nodes[*n_nodes_read..end]);
            whole.tree.values.extend_from_slice(&values[*n_nodes_read * width..end * width]);
            whole.tree.splits.extend(splits.take(n_splits));
            (*n_nodes_read, *n_splits_read) = (end, *n_splits_read + n_splits);
            match placeholder {
                Some(placeholder) => reading.push(start_on(placeholder.part)),
                None => drop(reading.pop()),
            }
        }
        Ok(whole.finish())
    }

    pub fn finish(self) -> Tree {
        assert!(self.is_complete() && self.placeholders.is_empty());
        let mut tree = self.tree;
        tree.nodes.shrink_to_fit();
        tree.splits.shrink_to_fit();
        tree.values.shrink_to_fit();
        set_children(&mut tree);
        tree
    }
}

/// Sets child ids, split indices and the depth. In reverse preorder, each node pops its children off a stack.
fn set_children(tree: &mut Tree) {
    // Branchless, since the order of leaves and splits is unpredictable: a leaf also writes two child ids,
    // which the next split overwrites. `SPARE` slots before the ids and under the stack keep that in bounds.
    const SPARE: usize = 2;
    let (mut child_ids, mut n_splits) = (vec![0; SPARE + tree.nodes.len() - 1], tree.splits.len() as u32);
    // The root of each subtree, and its height.
    let (mut subtrees, mut end) = (vec![(0, 0); SPARE], child_ids.len());
    for (id, node) in tree.nodes.iter_mut().enumerate().rev() {
        let n_children = node.first_child as usize;
        assert_ne!(n_children, 1);
        let n_read = n_children.max(SPARE);
        let mut height = 0;
        for (child_id, child) in
            child_ids[end - n_read..end].iter_mut().rev().zip(&subtrees[subtrees.len() - n_read..])
        {
            (*child_id, height) = (child.0, height.max(child.1 + 1));
        }
        subtrees.truncate(subtrees.len() - n_children);
        subtrees.push((id as u32, select_unpredictable(n_children > 0, height, 0u32)));
        (end, n_splits) = (end - n_children, n_splits - u32::from(n_children > 0));
        node.split = select_unpredictable(n_children > 0, n_splits, NO_SPLIT);
        node.first_child = (end - SPARE) as u32;
    }
    child_ids.drain(..SPARE);
    (tree.child_ids, tree.depth) = (child_ids, subtrees[SPARE].1 as usize);
}
