//! Which events go to a webhook next. Those of one query go one after another, so that they arrive
//! in order, and those of different queries go at the same time.

use std::collections::{BTreeMap, BTreeSet};

use handraise_protocol::Code;
use handraise_store::Transaction;
use handraise_store::outbox::{self, Post};

/// The most events in flight to one webhook, and how many are read to choose them from.
const AT_ONCE: usize = 32;
const LOOKED_AT: usize = 8 * AT_ONCE;

/// The webhook events in flight, by id, each with its webhook and its query.
#[derive(Clone, Default)]
pub(super) struct Posting(BTreeMap<String, (String, Option<Code>)>);

impl Posting {
    pub fn finish(&mut self, id: &str) {
        self.0.remove(id);
    }

    /// Returns the events that can be posted now.
    pub fn start(&mut self, webhook: &str, transaction: &Transaction) -> Vec<Post> {
        let own = self.0.values().filter(|(name, _)| name == webhook);
        let mut busy: BTreeSet<_> = own.map(|(_, query)| *query).collect();
        let mut posts = Vec::new();
        if busy.len() >= AT_ONCE {
            return posts;
        }
        for (id, query) in outbox::waiting_posts(transaction, webhook, LOOKED_AT) {
            // An event with no query could belong to any, so no later event may overtake it.
            if busy.len() >= AT_ONCE || busy.contains(&None) {
                break;
            } else if busy.insert(query) {
                posts.extend(outbox::post(transaction, &id));
                self.0.insert(id, (webhook.to_owned(), query));
            }
        }
        posts
    }
}
