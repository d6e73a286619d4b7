//! Each macro declares a stored type, and the conversions between it and the core's type.

macro_rules! stored_as_it_is {
    ($($type:ty,)*) => {$(
        impl Format for $type {
            type Stored = Self;

            fn store(self) -> Self {
                self
            }

            fn load(stored: Self) -> Self {
                stored
            }
        }
    )*};
}

/// Each line gives a key and the field that it holds. `via` names the twin of a type with private
/// fields. `with` stores the fields of an inner struct beside the others. `but` names a field
/// that has a column of its own. `else` gives the values of fields that are not stored.
macro_rules! stored_struct {
    ($(#[$derive:meta])* $stored:ident for $core:ident { $($body:tt)* } $(else $rest:expr)?) => {
        stored_struct!($(#[$derive])* $stored for $core via $core { $($body)* } $(else $rest)?);
    };
    ($(#[$derive:meta])* $stored:ident for $core:ident via $parts:ident {
        $($key:literal => $field:ident: $type:ty $(= $default:ident)?,)*
        $(with $group:ident: $group_type:ident {
            $($inner_key:literal => $inner:ident: $inner_type:ty $(= $inner_default:ident)?,)*
        })*
        $(but $apart:ident)?
    } $(else $rest:expr)?) => {
        #[derive(PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$derive])*
        pub(crate) struct $stored {
            $(
                #[serde(rename = $key $(, $default, skip_serializing_if = "super::is_default")?)]
                $field: super::Stored<$type>,
            )*
            $($(
                #[serde(rename = $inner_key $(, $inner_default, skip_serializing_if = "super::is_default")?)]
                $inner: super::Stored<$inner_type>,
            )*)*
        }

        impl super::Format for $core {
            type Stored = $stored;

            fn store(self) -> $stored {
                let parts = $parts::from(self);
                $stored {
                    $($field: super::Format::store(parts.$field),)*
                    $($($inner: super::Format::store(parts.$group.$inner),)*)*
                }
            }

            fn load(stored: $stored) -> Self {
                Self::from($parts {
                    $($field: super::Format::load(stored.$field),)*
                    $($group: $group_type { $($inner: super::Format::load(stored.$inner),)* },)*
                    $($apart: Default::default(),)?
                    $(..$rest)?
                })
            }
        }
    };
}

macro_rules! stored_enum {
    ($stored:ident for $core:ident {$(
        $tag:literal => $variant:ident
            $(($only:ident: $only_type:ty))?
            $({ $($key:literal => $field:ident: $type:ty),* })?,
    )*}) => {
        #[derive(PartialEq, serde::Serialize, serde::Deserialize)]
        pub(crate) enum $stored {$(
            #[serde(rename = $tag)]
            $variant $((super::Stored<$only_type>))? $({ $(#[serde(rename = $key)] $field: super::Stored<$type>),* })?,
        )*}

        impl super::Format for $core {
            type Stored = $stored;

            fn store(self) -> $stored {
                match self {$(
                    Self::$variant $(($only))? $({ $($field),* })? =>
                        $stored::$variant $((super::Format::store($only)))? $({ $($field: super::Format::store($field)),* })?,
                )*}
            }

            fn load(stored: $stored) -> Self {
                match stored {$(
                    $stored::$variant $(($only))? $({ $($field),* })? =>
                        Self::$variant $((super::Format::load($only)))? $({ $($field: super::Format::load($field)),* })?,
                )*}
            }
        }
    };
}
