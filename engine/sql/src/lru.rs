//! A small least-recently-used cache, so that a constant argument is prepared once and not for each row.

use std::sync::Arc;

const ENTRIES_MAX: usize = 16;

pub(crate) struct Lru<K, V>(Vec<(K, Arc<V>)>);

impl<K, V> Default for Lru<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq, V> Lru<K, V> {
    pub(crate) fn get_or_make<E>(
        &mut self,
        key: K,
        make: impl FnOnce(&K) -> Result<V, E>,
    ) -> Result<Arc<V>, E> {
        let value = match self.0.iter().rposition(|(known, _)| *known == key) {
            Some(position) => self.0.remove(position).1,
            None => Arc::new(make(&key)?),
        };
        if self.0.len() == ENTRIES_MAX {
            self.0.remove(0);
        }
        self.0.push((key, Arc::clone(&value)));
        Ok(value)
    }
}
