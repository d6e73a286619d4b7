//! A part's state has private fields, so that only that part can change it. The store still has to
//! take it apart and put it together again.

/// Declares a struct with private fields, and a twin with public ones that converts to and from it.
macro_rules! restorable {
    (
        $(#[$about:meta])*
        pub struct $name:ident from $parts:ident {
            $($(#[$note:meta])* $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $($(#[$note])* $field: $type,)*
        }

        #[doc = concat!("The fields of a [`", stringify!($name), "`], for the store alone.")]
        pub struct $parts {
            $(pub $field: $type,)*
        }

        impl From<$parts> for $name {
            fn from($parts { $($field),* }: $parts) -> Self {
                Self { $($field),* }
            }
        }

        impl From<$name> for $parts {
            fn from($name { $($field),* }: $name) -> Self {
                Self { $($field),* }
            }
        }
    };
}
