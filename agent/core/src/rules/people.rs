//! What the config says of one person.

use handraise_languages::Language;

#[derive(Clone, Debug, Default)]
pub struct PersonRules {
    pub name: Option<String>,
    pub language: Option<Language>,
    pub email: Option<String>,
}
