//! How an agent shows itself: its name, status and picture, and the rooms that it sits in.

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_protocol::text::hex;
use jid::BareJid;
use ring::digest;
use xmpp_parsers::ns;

use crate::{
    iq,
    xml::{Tag, Xml},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The display name, which is also the nickname in rooms.
    pub name: String,
    pub status: String,
    /// The avatar's media type and bytes.
    pub picture: Option<(&'static str, Vec<u8>)>,
    /// Whether to publish a vCard. If not, the account's vCard is left as it is.
    pub has_vcard: bool,
    pub rooms: Vec<BareJid>,
}

impl Profile {
    /// The stanzas to send at the start of a session, or when this profile replaces another.
    pub(crate) fn stanzas(&self, earlier: &Self) -> Vec<Xml> {
        let left = earlier.rooms.iter().filter(|room| !self.rooms.contains(room));
        let leave = |room| {
            Tag::client("presence")
                .attr("type", "unavailable")
                .attr("to", format!("{room}/{}", earlier.name))
        };
        let own = self
            .has_vcard
            .then(|| self.vcard())
            .into_iter()
            .chain([self.presence()])
            .chain(left.map(leave));
        own.map(Xml::from).chain(self.rooms.iter().map(|room| self.join(room))).collect()
    }

    /// Joins a room without asking for its history, which was not addressed to the agent now.
    pub fn join(&self, room: &BareJid) -> Xml {
        let muc = Tag::new("x", ns::MUC).child(Tag::new("history", ns::MUC).attr("maxstanzas", 0));
        self.presence().attr("to", format!("{room}/{}", self.name)).child(muc).into()
    }

    fn presence(&self) -> Tag {
        let hash = self.picture.as_ref().map(|(_, bytes)| {
            let hash = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, bytes);
            let hex = hex(hash.as_ref());
            Tag::new("x", ns::VCARD_UPDATE).child(Tag::new("photo", ns::VCARD_UPDATE).text(&hex))
        });
        let filled = |tag: Tag, text: &str| (!text.is_empty()).then(|| tag.text(text));
        Tag::client("presence")
            .children(filled(Tag::client("status"), &self.status))
            .children(filled(Tag::new("nick", ns::NICK), &self.name))
            .children(hash)
    }

    fn vcard(&self) -> Tag {
        let field = |name, text: &str| Tag::new(name, ns::VCARD).text(text);
        let photo = self.picture.as_ref().map(|(kind, bytes)| {
            Tag::new("PHOTO", ns::VCARD)
                .child(field("TYPE", kind))
                .child(field("BINVAL", &STANDARD.encode(bytes)))
        });
        let fields =
            [field("FN", &self.name), field("NICKNAME", &self.name), field("DESC", &self.status)];
        iq::iq("set", None, &crate::unique_id())
            .child(Tag::new("vCard", ns::VCARD).children(fields).children(photo))
    }
}
