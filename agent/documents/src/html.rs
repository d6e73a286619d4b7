//! Reads the text that a person would read on a web page, without its menus and scripts. It works on
//! the stream of tags, since building a browser's tree takes quadratic time on some pages.

use encoding_rs::Encoding;
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use crate::{
    Passage, Unreadable,
    characters::{decode, encoding_of},
    limits::DEPTH,
    sections::{Gap, Sections, after_link},
};

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<Passage>, Unreadable> {
    // An editor that saves a page as UTF-8 leaves its old declaration in place.
    let declared = declared_encoding(bytes).filter(|_| str::from_utf8(bytes).is_err());
    let page =
        Page::default().read(&decode(bytes, declared.unwrap_or_else(|| encoding_of(bytes)))?)?;
    page.sections.finish(if page.has_h1 { "" } else { &page.title })
}

/// The text of a piece of HTML, such as a help desk's article. `None` if it does not look like HTML.
pub fn html_as_text(html: &str) -> Option<String> {
    let is_html = html.starts_with('<') && html.ends_with('>') && html.contains("</");
    let page = Page { keeps_headings_as_text: true, ..Page::default() };
    Some(is_html.then(|| page.read(html))?.ok()?.sections.into_text())
}

pub(crate) fn sections(html: &str) -> Result<Sections, Unreadable> {
    Ok(Page::default().read(html)?.sections)
}

/// Whether a tag in the middle of a sentence is HTML, and not a word in angle brackets.
pub(crate) fn is_markup(tag: &str) -> bool {
    let name =
        tag.trim_start_matches(['<', '/']).split(['>', '/', ' ', '\n']).next().unwrap_or_default();
    let inline = "a abbr b big br center cite code del details div em font i img ins kbd li mark ol p s samp small \
        span strike strong sub summary sup table tbody td th thead tr tt u ul var wbr";
    name.starts_with("!--") || inline.split(' ').any(|known| known.eq_ignore_ascii_case(name))
}

fn tokens(html: &[u8]) -> impl Iterator<Item = Token> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).flatten()
}

fn attribute<'a>(tag: &'a StartTag<()>, name: &str) -> Option<&'a str> {
    str::from_utf8(tag.attributes.get(name.as_bytes())?).ok()
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    tokens(&bytes[..bytes.len().min(4096)]).find_map(|token| match token {
        Token::StartTag(tag) if *tag.name == b"meta" => {
            let label = attribute(&tag, "charset")
                .or_else(|| attribute(&tag, "content")?.split("charset=").nth(1))?;
            Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
        }
        _ => None,
    })
}

/// What an element does to the text in it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Unread,
    Title,
    Heading(usize),
    Paragraph,
    Block,
    Preformatted,
    /// With the number of its next item, if it is numbered.
    List(Option<u32>),
    Item,
    Term,
    Table,
    Row,
    Cell,
    Link,
    StruckOut,
    Raised,
    Inline,
}

impl Role {
    fn of(tag: &StartTag<()>) -> Self {
        match tag.name.as_slice() {
            b"script" | b"style" | b"nav" | b"footer" | b"template" | b"noscript" | b"iframe"
            | b"svg" | b"select" | b"textarea" | b"dialog" | b"xml" | b"rt" | b"rp" => Self::Unread,
            b"title" => Self::Title,
            [b'h', level @ b'1'..=b'6'] => Self::Heading(usize::from(level - b'0')),
            b"p" | b"blockquote" | b"section" | b"article" | b"main" | b"header" | b"aside"
            | b"dl" | b"figure" | b"details" | b"address" | b"hr" => Self::Paragraph,
            b"div" | b"br" | b"summary" | b"figcaption" | b"caption" | b"center" | b"button" => {
                Self::Block
            }
            b"pre" => Self::Preformatted,
            b"ul" => Self::List(None),
            b"ol" => {
                Self::List(attribute(tag, "start").and_then(|start| start.parse().ok()).or(Some(1)))
            }
            b"li" => Self::Item,
            b"dt" | b"dd" => Self::Term,
            b"table" => Self::Table,
            b"tr" => Self::Row,
            b"td" | b"th" => Self::Cell,
            b"a" => Self::Link,
            b"del" | b"s" | b"strike" => Self::StruckOut,
            b"sup" => Self::Raised,
            _ => Self::Inline,
        }
    }
}

fn is_hidden_or_menu(tag: &StartTag<()>) -> bool {
    attribute(tag, "hidden").is_some_and(|hidden| hidden != "until-found")
        || attribute(tag, "style")
            .is_some_and(|style| style.replace(' ', "").contains("display:none"))
        || matches!(attribute(tag, "role"), Some("navigation" | "search" | "contentinfo"))
}

/// An element that has started and not ended.
struct Open {
    name: Vec<u8>,
    role: Role,
}

/// Some elements need no end tag. For a start tag, this gives the open elements that it ends, and
/// the elements past which it does not look for them.
fn ended_by(name: &[u8], role: Role) -> (&'static [&'static str], &'static [&'static str]) {
    match (name, role) {
        (b"li", _) => (&["li"], &["ul", "ol", "table"]),
        (b"dt" | b"dd", _) => (&["dt", "dd"], &["dl", "table"]),
        (b"td" | b"th", _) => (&["td", "th"], &["table"]),
        (b"tr", _) => (&["tr"], &["table"]),
        (b"a", _) => (&["a"], &["table"]),
        (b"br" | b"button", _) => (&[], &[]),
        (_, Role::Heading(_) | Role::Paragraph) => {
            (&["p", "h1", "h2", "h3", "h4", "h5", "h6"], &["table"])
        }
        (_, Role::Block | Role::List(_) | Role::Table | Role::Preformatted) => (&["p"], &["table"]),
        _ => (&[], &[]),
    }
}

fn is_void(name: &[u8]) -> bool {
    matches!(
        name,
        b"br"
            | b"hr"
            | b"img"
            | b"input"
            | b"meta"
            | b"link"
            | b"col"
            | b"area"
            | b"embed"
            | b"source"
    )
}

#[derive(Default)]
struct Page {
    sections: Sections,
    title: String,
    has_h1: bool,
    keeps_headings_as_text: bool,
    /// Outermost first. Elements that change nothing are left out, since old pages seldom close them.
    open: Vec<Open>,
    /// The last id since any text, which a link to the next heading can use.
    anchor: Option<String>,
    heading: Option<String>,
    /// The open link's target, and its text so far.
    link: Option<(String, String)>,
    /// For each open table, where its cells fall.
    grids: Vec<Grid>,
}

impl Page {
    fn read(mut self, html: &str) -> Result<Self, Unreadable> {
        for token in tokens(html.as_bytes()) {
            match token {
                Token::StartTag(tag) => self.start(&tag)?,
                Token::EndTag(tag) => self.end(&tag.name)?,
                Token::String(text) => self.text(&String::from_utf8_lossy(&text))?,
                _ => {}
            }
        }
        self.close_from(0)?;
        Ok(self)
    }

    fn within(&self, role: Role) -> bool {
        self.open.iter().any(|open| open.role == role)
    }

    fn start(&mut self, tag: &StartTag<()>) -> Result<(), Unreadable> {
        let mut role = Role::of(tag);
        let (ended, scope) = ended_by(&tag.name, role);
        let among =
            |names: &[&str], open: &Open| names.iter().any(|name| name.as_bytes() == open.name);
        if !ended.is_empty()
            && let Some(at) =
                self.open.iter().rposition(|open| among(ended, open) || among(scope, open))
            && among(ended, &self.open[at])
        {
            self.close_from(at)?;
        }
        if self.within(Role::Unread) || is_hidden_or_menu(tag) {
            role = Role::Unread;
        } else if matches!(role, Role::Heading(_))
            && (self.keeps_headings_as_text || self.open.iter().any(|open| open.name == b"th"))
        {
            role = Role::Paragraph;
        }
        // An element is kept while one of its name is open, or its end tag would end that one.
        let matters = role != Role::Inline && (role != Role::Unread || !self.within(Role::Unread));
        let is_empty =
            is_void(&tag.name) || (tag.self_closing && matches!(role, Role::Unread | Role::Link));
        if role != Role::Unread {
            self.begin(role, tag)?;
        }
        if !is_empty && (matters || self.open.iter().any(|open| open.name == *tag.name)) {
            self.open.push(Open { name: tag.name.to_vec(), role });
        }
        if self.open.len() > DEPTH { Err(Unreadable::TooDeep) } else { Ok(()) }
    }

    fn begin(&mut self, role: Role, tag: &StartTag<()>) -> Result<(), Unreadable> {
        let id = attribute(tag, "id").or(attribute(tag, "name").filter(|_| role == Role::Link));
        if id.is_some() && (self.heading.is_none() || self.anchor.is_none()) {
            self.anchor = id.map(str::to_owned);
        }
        match role {
            Role::Heading(_) => self.heading = Some(String::new()),
            Role::Item => {
                let mut lists =
                    self.open.iter_mut().rev().filter_map(|open| match &mut open.role {
                        Role::List(next) => Some(next),
                        _ => None,
                    });
                let next = lists.next().and_then(Option::as_mut);
                let number = next.map(|next| std::mem::replace(next, next.saturating_add(1)));
                self.sections.item(lists.count(), number);
            }
            Role::Table => {
                self.grids.push(Grid::default());
                self.sections.start_table();
            }
            Role::Row => {
                self.grids.last_mut().map(Grid::row);
                self.sections.row();
            }
            Role::Cell => {
                let span =
                    |name| attribute(tag, name).and_then(|span| span.parse().ok()).unwrap_or(1);
                let cells = self
                    .grids
                    .last_mut()
                    .map_or(1, |grid| grid.cell(span("colspan"), span("rowspan")));
                (0..cells).for_each(|_| self.sections.cell());
            }
            Role::Link => {
                self.link =
                    attribute(tag, "href").map(|target| (target.trim().into(), String::new()))
            }
            Role::Inline if *tag.name == b"img" && self.heading.is_none() => {
                self.text(&format!(" {} ", attribute(tag, "alt").unwrap_or_default()))?;
            }
            _ => self.edge(role)?,
        }
        Ok(())
    }

    /// What is written both before and after an element.
    fn edge(&mut self, role: Role) -> Result<(), Unreadable> {
        match role {
            Role::StruckOut => return self.text("~~"),
            Role::Paragraph | Role::List(_) if self.within(Role::Item) => {
                self.sections.gap(Gap::Line)
            }
            Role::Paragraph | Role::List(_) | Role::Preformatted => {
                self.sections.gap(Gap::Paragraph)
            }
            Role::Block | Role::Term => self.sections.gap(Gap::Line),
            _ => return Ok(()),
        }
        self.heading.iter_mut().for_each(|heading| heading.push(' '));
        Ok(())
    }

    fn end(&mut self, name: &[u8]) -> Result<(), Unreadable> {
        let is_heading = |name: &[u8]| matches!(name, [b'h', b'1'..=b'6']);
        match self
            .open
            .iter()
            .rposition(|open| open.name == name || (is_heading(name) && is_heading(&open.name)))
        {
            Some(at) => self.close_from(at),
            None => Ok(()),
        }
    }

    fn close_from(&mut self, depth: usize) -> Result<(), Unreadable> {
        while self.open.len() > depth
            && let Some(Open { role, .. }) = self.open.pop()
        {
            match role {
                Role::Heading(level) => {
                    let name = self.heading.take().unwrap_or_default();
                    self.has_h1 |= level == 1 && !name.trim().is_empty();
                    self.sections.heading(level, &name, self.anchor.take())?;
                }
                Role::Item => self.sections.end_item(),
                Role::Table => {
                    self.grids.pop();
                    self.sections.end_table();
                }
                Role::Link => {
                    if let Some((target, text)) =
                        self.link.take().filter(|_| self.heading.is_none())
                    {
                        self.sections.words(&after_link(&text, &target))?;
                    }
                }
                _ => self.edge(role)?,
            }
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), Unreadable> {
        match self.open.last().map(|open| open.role) {
            _ if self.within(Role::Unread) => return Ok(()),
            Some(Role::Title) => {
                self.title += text;
                return Ok(());
            }
            // Otherwise 10² would read as 102.
            Some(Role::Raised) if text.starts_with(|first: char| first.is_ascii_digit()) => {
                self.sections.words("^")?
            }
            _ => {}
        }
        if let Some((target, link_text)) = &mut self.link {
            // Generated pages put a link such as ¶ beside each heading.
            if target.starts_with('#')
                && !text.contains(char::is_alphanumeric)
                && !text.trim().is_empty()
            {
                return Ok(());
            }
            *link_text += text;
        }
        if let Some(heading) = &mut self.heading {
            *heading += text;
            return Ok(());
        }
        if !text.trim().is_empty() {
            self.anchor = None;
        }
        if self.within(Role::Preformatted) {
            self.sections.verbatim(text)
        } else {
            self.sections.words(text)
        }
    }
}

/// Keeps a table's cells in their columns when some span several rows or columns.
#[derive(Default)]
struct Grid {
    /// For each column, how many rows from this one on are already filled.
    filled: Vec<usize>,
    /// The columns of this row up to and including the last cell's first.
    reached: usize,
}

impl Grid {
    const MOST_COLUMNS: usize = 100;

    fn row(&mut self) {
        self.filled.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        self.reached = 0;
    }

    /// Places a cell, and gives how many columns it is from the last one.
    fn cell(&mut self, columns: usize, rows: usize) -> usize {
        let skipped = self.filled.iter().skip(self.reached).take_while(|&&rows| rows > 0).count();
        let first = self.reached + skipped;
        let end = first.saturating_add(columns).min(Self::MOST_COLUMNS);
        self.filled.resize(self.filled.len().max(end), 0);
        self.filled.iter_mut().take(end).skip(first).for_each(|filled| *filled = rows);
        self.reached = first + 1;
        skipped + 1
    }
}
