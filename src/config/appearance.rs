//! How an agent comes across: its name, status and picture, and the wording of its notices.

use std::{fs, path::PathBuf};

use handraise_core::notice::wording::Notices;
use handraise_core::{notice, rules::Rules};
use handraise_xmpp::Profile;

use super::{Mistake, Source, Spanned, file};

const MAX_PICTURE: u64 = 64 * 1024;

pub(super) fn notices(
    source: &Source,
    file: &file::File,
    agent: &file::Agent,
    found: &mut Mistake,
) -> Notices {
    let mut notices = Notices::default();
    let translations = file.translations.iter().map(|(language, table)| (Some(language.0), table));
    let tables = [(None, &file.notices), (None, &agent.notices)].into_iter().chain(translations);
    for (language, (name, text)) in
        tables.flat_map(|(language, table)| table.0.iter().map(move |own| (language, own)))
    {
        if Notices::defaults().all(|(own, _)| own != name.get_ref()) {
            let likeness = |own: &&str| (strsim::jaro_winkler(own, name.get_ref()) * 1e6) as u32;
            let nearest =
                Notices::defaults().map(|(own, _)| own).max_by_key(likeness).unwrap_or_default();
            let message = format!(
                "there is no notice \"{name}\". The nearest is \"{nearest}\"; `handraise notices` prints them all."
            );
            found.add(source.mistake_at(name.span(), message));
        } else if let Err(why) =
            notices.reword(language, name.get_ref(), &text.replace("\r\n", "\n"))
        {
            found.add(source.mistake_at(name.span(), format!("the notice \"{name}\" {why}.")));
        }
    }
    notices
}

pub(super) fn profile(
    source: &Source,
    agent: &file::Agent,
    rules: &Rules,
    found: &mut Mistake,
) -> Profile {
    let name = &rules.name;
    if let Some(written) = agent
        .name
        .as_ref()
        .filter(|_| name.len() > 100 || agent.jid.get_ref().0.with_resource_str(name).is_err())
    {
        found.add(source.mistake_at(written.span(), "`name` must be one line of up to 100 bytes."));
    }
    Profile {
        name: name.to_owned(),
        status: handraise_protocol::text::clip(
            agent.status.as_ref().unwrap_or(&rules.render(&notice::default_status())),
            1024,
        ),
        picture: agent.picture.as_ref().and_then(|path| found.note(picture(source, path))),
        has_vcard: agent.name.is_some() || agent.picture.is_some(),
        rooms: agent.rooms.iter().map(|room| room.0.clone()).collect(),
    }
}

fn picture(
    source: &Source,
    written: &Spanned<PathBuf>,
) -> Result<(&'static str, Vec<u8>), Mistake> {
    let path = source.beside(written.get_ref());
    let mistake = |why: &str| {
        source.mistake_at(written.span(), format!("`picture`: {} {why}", path.display()))
    };
    if fs::metadata(&path).is_ok_and(|file| file.len() > MAX_PICTURE) {
        return Err(mistake("is over 64 KiB. Scale it down, to 128 pixels or so."));
    }
    let bytes = fs::read(&path).map_err(|error| mistake(&format!("cannot be read: {error}.")))?;
    match bytes.as_slice() {
        [0x89, b'P', b'N', b'G', ..] => Ok(("image/png", bytes)),
        [0xff, 0xd8, ..] => Ok(("image/jpeg", bytes)),
        _ => Err(mistake("is neither a PNG nor a JPEG. Save it as one.")),
    }
}
