//! The flags of `handraise answers import` that say how to read the file.

use clap::{Args, ValueEnum};
use encoding_rs::Encoding;

#[derive(Args)]
pub struct Layout {
    /// Take question, answer, author, saved_at or expires from the column with this heading.
    /// Give a field twice to join two columns, as in --column question=Category --column question=Title
    #[arg(long = "column", value_name = "FIELD=HEADING", value_parser = column)]
    pub columns: Vec<Column>,
    /// The sheet of a workbook [default: the one that has the columns]
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The encoding of a text file, such as windows-1252 or shift_jis [default: detected]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// How to read a date such as 01/02/2027 [default: as the column's other dates show]
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    pub date_order: Option<DateOrder>,
}

#[derive(Clone)]
pub struct Column {
    pub field: Field,
    /// If it is empty, the field is taken from no column.
    pub heading: String,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Field {
    Question,
    Answer,
    Author,
    SavedAt,
    Expires,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DateOrder {
    #[value(alias = "dmy")]
    DayFirst,
    #[value(alias = "mdy")]
    MonthFirst,
}

fn column(text: &str) -> Result<Column, &'static str> {
    let (field, heading) = text.split_once('=').ok_or("write it like question=Title")?;
    let field = Field::from_str(field.trim(), true)
        .map_err(|_| "the fields are question, answer, author, saved_at and expires")?;
    Ok(Column { field, heading: heading.trim().to_owned() })
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("no encoding has that name. Use one that browsers know, such as utf-8, utf-16 or windows-1252")
}
