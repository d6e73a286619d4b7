//! Reads Markdown as the web page that it stands for, since it may hold HTML itself. Each heading
//! gets the id that GitHub would give it.

use std::collections::HashMap;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html::push_html};

use crate::{Passage, Unreadable, characters::text_file, html};

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<Passage>, Unreadable> {
    let text = text_file(bytes)?;
    let (title, body) = front_matter(&text).unwrap_or(("", &text));
    let mut parser = Parser::new_ext(body, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES)
        .map(placeholder_as_text);
    let mut slugs = Slugs::default();
    let events = std::iter::from_fn(|| match parser.next()? {
        Event::Start(Tag::Heading { level, .. }) => {
            let end = Event::End(TagEnd::Heading(level));
            let mut inside: Vec<_> = parser.by_ref().take_while(|event| *event != end).collect();
            let id = Some(own_id(&mut inside).unwrap_or_else(|| slugs.next(&inside)).into());
            let start =
                Event::Start(Tag::Heading { level, id, classes: Vec::new(), attrs: Vec::new() });
            Some([vec![start], inside, vec![end]].concat())
        }
        event => Some(vec![event]),
    });
    let mut page = String::new();
    push_html(&mut page, events.flatten());
    html::sections(&page)?.finish(title)
}

/// The title in a leading block of YAML or TOML, and the text after that block.
fn front_matter(text: &str) -> Option<(&str, &str)> {
    let (fence, rest) = text.trim_start().split_once('\n')?;
    let fence = Some(fence.trim_end()).filter(|fence| ["---", "+++"].contains(fence))?;
    let (matter, body) = rest.split_once(&format!("\n{fence}"))?;
    let mut fields = matter.lines().filter_map(|line| line.split_once([':', '='])).peekable();
    // Without a key, this is a paragraph between two rules.
    fields.peek().filter(|(key, _)| !key.trim().contains(' '))?;
    let title = fields.find(|(key, _)| key.trim_end().eq_ignore_ascii_case("title"));
    Some((title.map_or("", |(_, title)| title.trim().trim_matches(['"', '\''])), body))
}

/// People write `ssh <your name>@host`, which is a tag to a parser but means something to a reader.
fn placeholder_as_text(event: Event) -> Event {
    match event {
        Event::InlineHtml(tag) if !html::is_markup(&tag) => Event::Text(tag),
        event => event,
    }
}

/// Takes the id from a heading that ends in `{#id}`.
fn own_id(heading: &mut [Event]) -> Option<String> {
    let Event::Text(last) = heading.last_mut()? else { return None };
    let (name, id) = last.strip_suffix('}')?.rsplit_once("{#")?;
    let id = id.to_owned();
    *last = name.to_owned().into();
    Some(id)
}

/// How often each slug has been used.
#[derive(Default)]
struct Slugs(HashMap<String, usize>);

impl Slugs {
    fn next(&mut self, heading: &[Event]) -> String {
        let mut slug = String::new();
        for event in heading {
            if let Event::Text(text) | Event::Code(text) = event {
                slug += &crate::characters::clean(text).to_lowercase().replace(' ', "-");
            }
        }
        slug.retain(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
        match *self.0.entry(slug.clone()).and_modify(|uses| *uses += 1).or_default() {
            0 => slug,
            earlier => format!("{slug}-{earlier}"),
        }
    }
}
