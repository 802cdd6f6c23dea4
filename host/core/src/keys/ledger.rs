//! The unfinished records of a partition, in offset order.

use std::ops::{Index, IndexMut};

use slab::Slab;

use crate::checkpoint::gap_bits;

/// A list with constant-time removal that always knows how long its checkpoint would be.
#[derive(Clone, Debug)]
pub(super) struct Ledger<T> {
    nodes: Slab<Node<T>>,
    first: Option<u32>,
    last: Option<u32>,
    /// The encoded length of the gaps between neighbours.
    gap_bits: usize,
}

#[derive(Clone, Debug)]
struct Node<T> {
    offset: i64,
    before: Option<u32>,
    after: Option<u32>,
    value: T,
}

impl<T> Ledger<T> {
    pub fn new() -> Self {
        Self { nodes: Slab::new(), first: None, last: None, gap_bits: 0 }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Every id is below this.
    pub fn capacity(&self) -> usize {
        self.nodes.capacity()
    }

    pub fn last_offset(&self) -> Option<i64> {
        self.last.map(|last| self.nodes[last as usize].offset)
    }

    pub fn offset_of(&self, id: u32) -> i64 {
        self.nodes[id as usize].offset
    }

    pub fn get(&self, id: u32) -> Option<&T> {
        self.nodes.get(id as usize).map(|node| &node.value)
    }

    /// The bits that a checkpoint would spend on gaps once `offset` is pushed.
    pub fn bits_with(&self, offset: i64) -> usize {
        match self.last {
            Some(last) => gap_bits(1) + self.gap_bits + self.bits_from(last, offset),
            None => 0,
        }
    }

    /// `offset` must lie below no other.
    pub fn push(&mut self, offset: i64, value: T) -> u32 {
        let before = self.last;
        let id = self.nodes.insert(Node { offset, before, after: None, value }) as u32;
        match before {
            Some(before) => {
                self.gap_bits += self.bits_from(before, offset);
                self.nodes[before as usize].after = Some(id);
            }
            None => self.first = Some(id),
        }
        self.last = Some(id);
        id
    }

    pub fn remove(&mut self, id: u32) -> T {
        let Node { offset, before, after, value } = self.nodes.remove(id as usize);
        match before {
            Some(before) => {
                self.gap_bits -= self.bits_from(before, offset);
                self.nodes[before as usize].after = after;
            }
            None => self.first = after,
        }
        match after {
            Some(after) => {
                let next_offset = self.nodes[after as usize].offset;
                self.gap_bits -= self.bits_from(after, offset);
                self.gap_bits += before.map_or(0, |before| self.bits_from(before, next_offset));
                self.nodes[after as usize].before = before;
            }
            None => self.last = before,
        }
        value
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let node = |id: Option<u32>| id.map(|id| &self.nodes[id as usize]);
        std::iter::successors(node(self.first), move |at| node(at.after)).map(|at| &at.value)
    }

    /// Several times quicker than `iter`, which has to wait for each node to learn of the next.
    pub fn in_any_order(&self) -> impl Iterator<Item = &T> {
        self.nodes.iter().map(|(_, node)| &node.value)
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> {
        std::iter::successors(self.first, |&id| self.nodes[id as usize].after)
    }

    pub fn ids_from_last(&self) -> impl Iterator<Item = u32> {
        std::iter::successors(self.last, |&id| self.nodes[id as usize].before)
    }

    pub fn shrink(&mut self) {
        self.nodes.shrink_to_fit();
    }

    fn bits_from(&self, id: u32, offset: i64) -> usize {
        gap_bits(offset.abs_diff(self.nodes[id as usize].offset))
    }
}

impl<T> Index<u32> for Ledger<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.nodes[id as usize].value
    }
}

impl<T> IndexMut<u32> for Ledger<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.nodes[id as usize].value
    }
}
