//! The `[documents]` sections, and the agents and teams that name them.

use handraise_core::{rules::library::Library, text::is_name};
use handraise_runtime::documents::LibrarySettings;

use super::{Mistake, Source, Spanned, file};

/// Checks the libraries as written, and turns them into settings.
pub struct LibraryReader<'c> {
    pub(super) source: &'c Source,
    pub(super) file: &'c file::File,
}

impl LibraryReader<'_> {
    pub(super) fn all(&self) -> Result<Vec<LibrarySettings>, Mistake> {
        Mistake::all(self.file.documents.iter().map(|library| self.settings(library)))
    }

    /// The library that `--library` names, or else the only one.
    pub fn named(&self, typed: Option<&str>) -> Result<LibrarySettings, Mistake> {
        let names: Vec<_> = self.names().collect();
        let name = super::chosen("library", typed, &names)?;
        let mut libraries = self.file.documents.iter().filter(|(own, _)| own.get_ref() == name);
        libraries.next().map_or_else(|| Err(Mistake::none()), |library| self.settings(library))
    }

    /// The library that an agent or a team lists.
    pub(super) fn listed(&self, owner: &str, name: &Spanned<String>) -> Result<Library, Mistake> {
        match self.file.documents.get(name) {
            Some(written) => Ok(Library::new(name.get_ref(), written.description.clone())),
            None => Err(self.source.unknown(owner, "library", name, self.names())),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.file.documents.keys().map(|name| name.get_ref().as_str())
    }

    /// If no agent lists this library, the agent's library that would show the model its files anyway.
    fn leaks_through(
        &self,
        name: &Spanned<String>,
        written: &file::Library,
    ) -> Option<&Spanned<String>> {
        let searched = || self.file.agents.values().flat_map(|agent| &agent.documents);
        let folder = |library: &file::Library| {
            self.source.beside(library.path.get_ref()).canonicalize().ok()
        };
        let own = folder(written).filter(|_| !searched().any(|listed| listed == name))?;
        searched().find(|other| {
            self.file
                .documents
                .get(*other)
                .and_then(folder)
                .is_some_and(|outer| own.starts_with(outer))
        })
    }

    fn settings(
        &self,
        (name, written): (&Spanned<String>, &file::Library),
    ) -> Result<LibrarySettings, Mistake> {
        let mut found = Mistake::none();
        let mut mistake = |span, what: &str| {
            found.add(self.source.mistake_at(span, format!("library \"{name}\" {what}")))
        };
        if name.get_ref().is_empty() || !is_name(&Library::new(name.get_ref(), None).tool_name) {
            mistake(name.span(), "needs a name of up to 57 letters (a to z), digits, _ and -.");
        }
        let folder = self.source.beside(written.path.get_ref());
        if let Err(error) = folder.read_dir() {
            let what = format!(
                "has no folder that can be read at {}: {error}. Name a folder, by its path from this file.",
                folder.display()
            );
            mistake(written.path.span(), &what);
        }
        if let Some(outer) = self.leaks_through(name, written) {
            let what = format!(
                "is for experts only, and its folder is within that of \"{outer}\", which an agent searches. Move it out of there."
            );
            mistake(written.path.span(), &what);
        }
        let min_score = written.min_score.as_ref();
        if let Some(score) = min_score.filter(|score| !(0.0..=1.0).contains(score.get_ref())) {
            mistake(score.span(), "needs a `min_score` from 0 to 1.");
        }
        found.or(LibrarySettings {
            name: name.get_ref().clone(),
            folder,
            url: written.url.as_ref().map(|url| url.0.to_string()),
            min_score: min_score.map(|score| *score.get_ref()),
        })
    }
}
