//! The JSON in the store's rows. These types are apart from the core's, so a field
//! there can be renamed or moved without a migration. The keys in quotes here never change, and a
//! key that is added needs `= default`, since older rows lack it.
//!
//! The protocol's types are stored as they are, since their JSON is a fixed contract already.

#[macro_use]
mod declare;
mod conversation;
mod person;
pub(crate) mod query;

use std::{collections::BTreeMap, ops::Range};

use handraise_core::rules::tool::Arguments;
use handraise_protocol::card::{
    Claim, Decision, Edit, End, Kind, Note, PastStep, Recommendation, Relay, Reply, Urgency, Verb,
    Witness,
};
use handraise_protocol::console::PushSubscription;
use handraise_protocol::document::Search;
use handraise_protocol::image::MediaType;
use handraise_protocol::message::Show;
use handraise_protocol::saved::Saved;
use handraise_protocol::web_chat::Said;
use handraise_protocol::{Address, Code, ConversationId, Jid};
use handraise_search::Embedding;
use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{StoreError, damaged};

/// A type of the core's that has a stored form.
pub(crate) trait Format: Sized {
    type Stored: Serialize + DeserializeOwned;

    fn store(self) -> Self::Stored;
    fn load(stored: Self::Stored) -> Self;
}

pub(crate) type Stored<T> = <T as Format>::Stored;

pub(crate) fn to_json<T: Format>(value: T) -> Result<String, StoreError> {
    serde_json::to_string(&value.store()).map_err(damaged)
}

/// Also gives the value as it would be read again.
pub(crate) fn to_json_and_back<T: Format>(value: T) -> Result<(String, T), StoreError> {
    let stored = value.store();
    Ok((serde_json::to_string(&stored).map_err(damaged)?, T::load(stored)))
}

pub(crate) fn from_json<T: Format>(json: &str) -> Result<T, StoreError> {
    serde_json::from_str(json).map(T::load).map_err(damaged)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl<T: Format> Format for Option<T> {
    type Stored = Option<T::Stored>;

    fn store(self) -> Self::Stored {
        self.map(T::store)
    }

    fn load(stored: Self::Stored) -> Self {
        stored.map(T::load)
    }
}

impl<T: Format> Format for Vec<T> {
    type Stored = Vec<T::Stored>;

    fn store(self) -> Self::Stored {
        self.into_iter().map(T::store).collect()
    }

    fn load(stored: Self::Stored) -> Self {
        stored.into_iter().map(T::load).collect()
    }
}

impl<T: Format> Format for Box<T> {
    type Stored = Box<T::Stored>;

    fn store(self) -> Self::Stored {
        Box::new(T::store(*self))
    }

    fn load(stored: Self::Stored) -> Self {
        Box::new(T::load(*stored))
    }
}

stored_as_it_is! {
    bool, u32, u64, usize, String, Timestamp, SignedDuration, Range<u64>, Value, Arguments,
    (String, u64), (u64, String), (String, Timestamp), (Decision, Timestamp),
    BTreeMap<String, String>, BTreeMap<String, u32>, BTreeMap<String, Show>,
    Address, Jid, Code, ConversationId, Embedding, MediaType, PushSubscription, Said, Saved, Search,
    Claim, Decision, Edit, End, Kind, Note, PastStep, Recommendation, Relay, Reply, Urgency, Verb, Witness,
}
