//! A table keyed by the store's list ids, which are small and dense.

use std::ops::{Index, IndexMut};

use crate::store::ListId;

pub(super) struct ByList<T>(Vec<Option<Box<T>>>);

impl<T> Default for ByList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByList<T> {
    #[inline]
    pub fn get(&self, list: ListId) -> Option<&T> {
        self.0.get(list.index())?.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, list: ListId) -> Option<&mut T> {
        self.0.get_mut(list.index())?.as_deref_mut()
    }

    pub fn insert(&mut self, list: ListId, value: T) {
        self.0.resize_with(self.0.len().max(list.index() + 1), || None);
        self.0[list.index()] = Some(Box::new(value));
    }

    pub fn remove(&mut self, list: ListId) -> Option<T> {
        self.0.get_mut(list.index())?.take().map(|value| *value)
    }
}

impl<T> Index<ListId> for ByList<T> {
    type Output = T;

    #[inline]
    fn index(&self, list: ListId) -> &T {
        self.get(list).expect("the list is in the table")
    }
}

impl<T> IndexMut<ListId> for ByList<T> {
    #[inline]
    fn index_mut(&mut self, list: ListId) -> &mut T {
        self.get_mut(list).expect("the list is in the table")
    }
}
