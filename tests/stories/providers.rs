//! Model servers, each with the rules that its provider documents.
