//! The RFC 6962 tree, without storage: proofs are given as ranges of leaves whose roots the caller supplies.

use std::ops::Range;

use crate::Digest;

/// A complete subtree: the `2^level` leaves that end just before position `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Subtree {
    pub end: u64,
    pub level: u32,
}

impl Subtree {
    pub fn leaves(self) -> Range<u64> {
        self.end - (1 << self.level)..self.end
    }
}

/// The roots of the complete subtrees that make up a tree, largest first. Enough to extend it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Frontier {
    size: u64,
    roots: Vec<Digest>,
}

impl Frontier {
    pub fn from_parts(size: u64, roots: Vec<Digest>) -> Option<Self> {
        (roots.len() == size.count_ones() as usize).then_some(Self { size, roots })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn roots(&self) -> &[Digest] {
        &self.roots
    }

    pub fn root(&self) -> Digest {
        root_of(&self.roots)
    }

    pub fn push(&mut self, leaf: Digest) {
        self.push_subtree(0, leaf, |_, _| {});
    }

    /// Adds `2^level` leaves by their root, and reports each larger subtree that this completes.
    /// The tree's size must be a multiple of `2^level`.
    pub fn push_subtree(
        &mut self,
        mut level: u32,
        mut root: Digest,
        mut completed: impl FnMut(Subtree, Digest),
    ) {
        self.size += 1 << level;
        while let Some(left) = self.roots.pop_if(|_| (self.size >> level) & 1 == 0) {
            root = Digest::node(&left, &root);
            level += 1;
            completed(Subtree { end: self.size, level }, root);
        }
        self.roots.push(root);
    }
}

/// The root over complete subtrees of falling size.
pub(crate) fn root_of(roots: &[Digest]) -> Digest {
    roots.iter().rev().copied().reduce(|right, left| Digest::node(&left, &right)).unwrap_or(Digest::of(&[]))
}

/// The fewest complete subtrees that cover `leaves`, in order.
pub(crate) fn cover(mut leaves: Range<u64>) -> impl Iterator<Item = Subtree> {
    std::iter::from_fn(move || {
        let level =
            leaves.end.saturating_sub(leaves.start).checked_ilog2()?.min(leaves.start.trailing_zeros());
        leaves.start += 1 << level;
        Some(Subtree { end: leaves.start, level })
    })
}

/// The ranges whose roots prove that leaf `position` is in the tree of `size` leaves.
pub(crate) fn inclusion_path(position: u64, size: u64) -> Vec<Range<u64>> {
    let (mut tree, mut path) = (0..size, Vec::new());
    while tree.end - tree.start > 1 {
        path.push(descend(&mut tree, position));
    }
    path.reverse();
    path
}

/// The root of the tree of `size` leaves in which `path` leads up from `leaf` at `position`.
pub(crate) fn root_from(leaf: Digest, position: u64, size: u64, path: &[Digest]) -> Option<Digest> {
    let siblings = inclusion_path(position, size);
    let join = |inner, (leaves, sibling): (&Range<u64>, _)| match leaves.start < position {
        true => Digest::node(sibling, &inner),
        false => Digest::node(&inner, sibling),
    };
    (position < size && siblings.len() == path.len()).then(|| siblings.iter().zip(path).fold(leaf, join))
}

/// The ranges whose roots prove that the tree of `new` leaves extends that of `old`, for `0 < old <= new`.
pub(crate) fn consistency_path(old: u64, new: u64) -> Vec<Range<u64>> {
    let (mut tree, mut path) = (0..new, Vec::new());
    while tree.end != old {
        path.push(descend(&mut tree, old - 1));
    }
    // The verifier already has the root of the whole old tree.
    if tree.start != 0 {
        path.push(tree);
    }
    path.reverse();
    path
}

/// Narrows `tree` to the child that holds `position`, and returns the other child.
fn descend(tree: &mut Range<u64>, position: u64) -> Range<u64> {
    let middle = tree.start + (1 << (tree.end - tree.start - 1).ilog2());
    let (left, right) = (tree.start..middle, middle..tree.end);
    let (inner, sibling) = if position < middle { (left, right) } else { (right, left) };
    *tree = inner;
    sibling
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaves(range: Range<u64>) -> impl Iterator<Item = Digest> {
        range.map(|position| Digest::leaf(&position.to_be_bytes()))
    }

    fn tree(range: Range<u64>) -> Frontier {
        let mut frontier = Frontier::default();
        leaves(range).for_each(|leaf| frontier.push(leaf));
        frontier
    }

    /// The definition in RFC 6962, section 2.1.
    fn defined_root(leaves: &[Digest]) -> Digest {
        match leaves {
            [] => Digest::of(&[]),
            [leaf] => *leaf,
            _ => {
                let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
                Digest::node(&defined_root(left), &defined_root(right))
            }
        }
    }

    #[test]
    fn the_frontier_gives_the_root_that_the_rfc_defines() {
        for size in 0..70 {
            assert_eq!(tree(0..size).root(), defined_root(&leaves(0..size).collect::<Vec<_>>()), "{size}");
        }
    }

    #[test]
    fn adding_a_cover_is_adding_its_leaves() {
        for (old, new) in (0..40).flat_map(|new| (0..=new).map(move |old| (old, new))) {
            let mut grown = tree(0..old);
            for subtree in cover(old..new) {
                grown.push_subtree(subtree.level, tree(subtree.leaves()).root(), |_, _| {});
            }
            assert_eq!(grown, tree(0..new), "{old} to {new}");
        }
    }
}
