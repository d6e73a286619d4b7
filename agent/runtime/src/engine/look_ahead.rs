//! On a database across a network, what a batch will need is read in one round trip before it is handled.

use handraise_core::conversation::conversations::ConversationRecords;
use handraise_core::desk::event::Event;
use handraise_core::desk::records::{ReceivedMessage, Records};
use handraise_core::person::people::PersonRecords;
use handraise_protocol::{Address, ConversationId, Jid};
use handraise_search::AnswerIndex;
use handraise_store::Transaction;

use super::Input;

pub(super) fn prefetch(store: &Transaction, inputs: &[Input], index: &AnswerIndex) {
    let look_up = || inputs.iter().for_each(|input| _ = look_up(store, input));
    let has_prefetched = store.prefetch(|| {
        index.unread_changes(store);
        look_up();
    });
    // The first write would drop what was prefetched, so it is put in the cache now.
    if has_prefetched {
        look_up();
    }
}

/// A guess that is wrong costs only time.
fn look_up(store: &Transaction, input: &Input) -> Option<()> {
    let conversation = match input {
        Input::Event(Event::ModelReplied { conversation, .. }) => conversation.clone(),
        Input::Stanza(stanza) => {
            let sender = Address::of(&stanza.attr("from")?.parse::<Jid>().ok()?);
            store.look_up_sender(&sender);
            let body = stanza.get_child("body", "jabber:client")?.text();
            let id = stanza.attr("id")?.to_owned();
            store.has_received(&ReceivedMessage { sender: sender.clone(), id, body });
            ConversationId::Chat(sender)
        }
        _ => return None,
    };
    store.person(conversation.peer());
    store.conversation(&conversation).map(drop)
}
