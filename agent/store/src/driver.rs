//! What the store needs of a database. Its SQL is written once, in what SQLite and PostgreSQL have in
//! common, with `$1`, `$2` and so on for the values, numbered in the order in which they first appear.

use crate::StoreError;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
/// A callback that takes a row, and returns whether it wants another.
pub(crate) type Visitor<'v> = &'v mut dyn FnMut(&Row) -> Result<bool>;

pub(crate) trait Driver: Send {
    /// Runs a statement. In a transaction, a failure may show only at a later statement.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<()>;
    /// Runs `INSERT INTO table … VALUES (…)`, with nothing after the values. A driver may put it off
    /// until a statement names that table, and insert many rows as one.
    fn append(&self, _table: &'static str, sql: &'static str, values: &[Value]) -> Result<()> {
        self.execute(sql, values)
    }
    /// Where each statement is a round trip, makes all these reads in one, so that until the next write
    /// they take none. It finds them by calling `reads`, which meanwhile gets no rows. Returns whether it did.
    fn prefetch(&self, _reads: &dyn Fn()) -> Result<bool> {
        Ok(false)
    }
    /// Passes up to `limit` rows to the visitor. `usize::MAX` means no limit.
    fn visit(&self, sql: &str, values: &[Value], limit: usize, visit: Visitor) -> Result<()>;
    /// What to write after a table's name, where it matters that this index is used.
    fn index_hint(&self, index: &str) -> String;
    fn begin(&self) -> Result<()>;
    /// Keeps out other transactions that take the same lock, until this one ends.
    fn lock(&self, what: Lock) -> Result<Changed>;
    /// If it fails, nothing was committed, unless the error is [`StoreError::LeaseLost`].
    fn commit(&self) -> Result<()>;
    fn roll_back(&self);
    /// Removes old copies of erased data from the database's files, as far as possible. Returns
    /// false if another connection is in the way.
    fn scrub(&self, may_wait: bool) -> Result<bool>;
    /// Fails if writes would be lost at the next start. Call it between transactions.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Lock {
    /// Locks one agent. Given an epoch, it fails unless the agent's lease still has that epoch.
    Agent {
        id: i64,
        epoch: Option<i64>,
    },
    Answers,
}

/// What others may have changed since a connection last held an agent's lock.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Changed {
    Nothing,
    /// What other agents know of people.
    People,
    Anything,
}

impl dyn Driver + '_ {
    pub fn select<T>(
        &self,
        sql: &str,
        values: &[Value],
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.visit(sql, values, usize::MAX, &mut |row| {
            read(row).map(|row| rows.push(row)).map(|()| true)
        })?;
        Ok(rows)
    }
}

/// A statement's parameter. A null has a type too, since PostgreSQL needs one.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Blob(Option<&'a [u8]>),
}

pub(crate) struct Row<'a>(pub &'a [Value<'a>]);

impl<'a> Row<'a> {
    pub fn get<T: Column<'a>>(&self, at: usize) -> Result<T> {
        self.0
            .get(at)
            .copied()
            .and_then(T::from)
            .ok_or_else(|| StoreError::Damaged(format!("column {at} of a row has the wrong type")))
    }
}

pub(crate) trait Column<'a>: Sized {
    fn from(value: Value<'a>) -> Option<Self>;
}

pub(crate) trait Param {
    const NULL: Value<'static>;
    fn value(&self) -> Value<'_>;
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::driver::Param::value(&$value)),*] };
}
pub(crate) use params;

macro_rules! kinds {
    ($($kind:ident: $type:ty, |$own:ident| $value:expr;)*) => {$(
        impl Param for $type {
            const NULL: Value<'static> = Value::$kind(None);
            fn value(&self) -> Value<'_> {
                let $own = self;
                Value::$kind(Some($value))
            }
        }
    )*};
}

kinds! {
    Integer: i64, |own| *own;
    Integer: u32, |own| (*own).into();
    Integer: bool, |own| (*own).into();
    Text: str, |own| own;
    Text: String, |own| own;
    Blob: [u8], |own| own;
    Blob: Vec<u8>, |own| own;
}

impl<T: Param + ?Sized> Param for &T {
    const NULL: Value<'static> = T::NULL;
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl<T: Param> Param for Option<T> {
    const NULL: Value<'static> = T::NULL;
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(T::NULL, T::value)
    }
}

macro_rules! columns {
    ($($kind:ident: $type:ty,)*) => {$(
        impl<'a> Column<'a> for $type {
            fn from(value: Value<'a>) -> Option<Self> {
                let Value::$kind(Some(value)) = value else { return None };
                Self::try_from(value).ok()
            }
        }
    )*};
}

columns! {
    Integer: i64,
    Integer: u32,
    Integer: u64,
    Text: &'a str,
    Text: String,
    Blob: &'a [u8],
}

impl<'a, T: Column<'a>> Column<'a> for Option<T> {
    fn from(value: Value<'a>) -> Option<Self> {
        match value {
            Value::Integer(None) | Value::Text(None) | Value::Blob(None) => Some(None),
            value => T::from(value).map(Some),
        }
    }
}
