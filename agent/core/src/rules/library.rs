//! A library: a named folder of documents. Its files and its index are the runtime's.

#[derive(Clone, Debug)]
pub struct Library {
    pub name: String,
    pub description: Option<String>,
    pub tool_name: String,
}

impl Library {
    pub fn new(name: &str, description: Option<String>) -> Self {
        Self { name: name.to_owned(), description, tool_name: format!("search_{name}") }
    }
}
