//! Programs and visitors, who reach the desk with no XMPP account.

mod api;
mod examples;
mod library;
mod mcp;
mod web_chat;
