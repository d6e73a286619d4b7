//! Building, writing and reading single stanzas. All text is cleaned on its way in,
//! so whatever is built here can be sent.

use std::collections::BTreeMap;

use handraise_protocol::text;
use xmpp_parsers::{
    minidom::{
        self, Element,
        rxml::{Namespace, NcName},
    },
    ns,
};

/// An element under construction.
pub struct Tag(Element);

impl Tag {
    pub fn new(name: &str, namespace: &str) -> Self {
        Self(Element::bare(name, namespace))
    }

    /// A `message`, `presence` or `iq`, or one of their own children.
    pub fn client(name: &str) -> Self {
        Self::new(name, ns::JABBER_CLIENT)
    }

    pub fn attr(mut self, name: &'static str, value: impl ToString) -> Self {
        if let Ok(name) = NcName::try_from(name) {
            self.0.set_attr(Namespace::NONE, name, text::clean(&value.to_string()).into_owned());
        }
        self
    }

    pub fn attr_if(self, name: &'static str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.attr(name, value),
            None => self,
        }
    }

    pub fn text(mut self, text: &str) -> Self {
        self.0.append_text_node(text::clean(text));
        self
    }

    pub fn child(mut self, child: Self) -> Self {
        self.0.append_child(child.0);
        self
    }

    pub fn children(self, children: impl IntoIterator<Item = Self>) -> Self {
        children.into_iter().fold(self, Self::child)
    }
}

/// One stanza as it goes on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Xml(String);

impl Xml {
    /// Restores a stanza from the text that [`Xml::as_str`] returned, such as a row of the outbox.
    pub fn from_stored(xml: String) -> Self {
        Self(xml)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Tag> for Xml {
    fn from(tag: Tag) -> Self {
        Self(String::from(&tag.0))
    }
}

/// Reads one child of a client stream, whose header declares two namespaces.
pub fn parse(stanza: &[u8]) -> Result<Element, minidom::Error> {
    let declared = BTreeMap::from([
        (None, ns::JABBER_CLIENT.to_owned()),
        (Some("stream".to_owned()), ns::STREAM.to_owned()),
    ]);
    Element::from_reader_with_prefixes(stanza, declared)
}

/// The name of the condition in a stanza's or a stream's `<error>`.
pub(crate) fn condition(error: &Element) -> &str {
    error
        .children()
        .map(Element::name)
        .find(|&name| name != "text")
        .unwrap_or("undefined-condition")
}

/// The condition that a stanza of type `error` reports.
pub(crate) fn stanza_condition(stanza: &Element) -> String {
    stanza.get_child("error", ns::JABBER_CLIENT).map_or("undefined-condition", condition).to_owned()
}
