//! Every rule of the product. An event, the time and what is stored go in, and changes and things
//! to send come out. There is no I/O, clock or async here, so each rule can be tested at once.
//!
//! The modules below are the core's parts. Each may use only those that are listed above it, and
//! each changes only its own state.
//!
//! Internal to Handraise: this API changes without notice.

#[macro_use]
mod restorable;

pub mod text;

pub mod notice;

pub mod history;

pub mod rules;

pub mod access;

pub mod output;

pub mod takeover;

pub mod person;

pub mod saved;

pub mod query;

pub mod gaps;

pub mod image;

pub mod model;

pub mod conversation;

pub mod intent;

pub mod view;

pub mod desk;

/// Adds an item, and drops the oldest past that many.
fn push_latest<T>(items: &mut Vec<T>, item: T, most: usize) {
    items.push(item);
    items.drain(..items.len().saturating_sub(most));
}
