//! What an agent has lately read or written, so that most events read nothing from the database.
//!
//! The store stays the only truth. The records are dropped when anyone else may have written to it, and
//! when a transaction that wrote does not commit.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use handraise_core::conversation::Conversation;
use handraise_core::person::Person;
use handraise_core::query::Query;
use handraise_core::takeover::Takeover;
use handraise_protocol::{Address, Code, ConversationId};

use crate::precedents::Precedents;

/// How many bytes of stored records each generation of a [`Recent`] stands for.
const GENERATION: usize = 192 * 1024;
/// What a record counts as at least, since it may be only the knowledge that there is none.
const SMALLEST: usize = 256;

#[derive(Default)]
pub(crate) struct Cache {
    pub people: Recent<Address, Option<Person>>,
    pub conversations: Recent<ConversationId, Option<Conversation>>,
    pub queries: Recent<Code, KeptQuery>,
    /// No query that was put to this person ended after this time, in microseconds. One that is open
    /// ends at the greatest number.
    pub asked_until: Recent<Address, i64>,
    pub takeovers: Option<Vec<Takeover>>,
    pub teams_with_no_line: HashSet<String>,
    /// By team. Only a team whose routing learns has any.
    pub precedents: HashMap<String, Precedents>,
}

impl Cache {
    /// Precedents stay, since they take long to read and only guide a guess.
    pub fn forget_records(&mut self) {
        *self = Self { precedents: std::mem::take(&mut self.precedents), ..Self::default() };
    }
}

pub(crate) struct KeptQuery {
    pub query: Query,
    /// Whether this connection wrote it, so that its look-up rows are known to fit it.
    pub was_written: bool,
}

/// A map that forgets what has gone unused for two generations.
pub(crate) struct Recent<K, V> {
    young: HashMap<K, (V, usize)>,
    old: HashMap<K, (V, usize)>,
    young_bytes: usize,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), young_bytes: 0 }
    }
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub fn get(&mut self, key: &K) -> Option<&V> {
        if let Some((key, (value, bytes))) = self.old.remove_entry(key) {
            self.put(key, value, bytes);
        }
        self.young.get(key).map(|(value, _)| value)
    }

    pub fn put(&mut self, key: K, value: V, bytes: usize) {
        self.remove(&key);
        if self.young_bytes > GENERATION {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += bytes.max(SMALLEST);
        self.young.insert(key, (value, bytes.max(SMALLEST)));
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let young = self.young.remove(key).inspect(|(_, bytes)| self.young_bytes -= bytes);
        young.or_else(|| self.old.remove(key)).map(|(value, _)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_used_stays_and_the_rest_goes_in_time() {
        let mut recent = Recent::default();
        for key in 0..1_000 {
            recent.put(key, key, GENERATION / 10);
            assert_eq!(recent.get(&0), Some(&0));
        }
        assert_eq!([recent.get(&1).copied(), recent.get(&999).copied()], [None, Some(999)]);
        assert!(recent.young.len() + recent.old.len() <= 22);
    }
}
