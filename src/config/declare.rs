//! The two macros that declare settings, so that each one's name, type and default are written once.

/// Declares a struct with public fields. If every field has a default, so has the struct.
macro_rules! settings {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        settings!(@declare $(#[$meta])* $name { $($(#[$doc])* $field: $type = $default,)* });

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
    ($(#[$meta:meta])* pub struct $name:ident $fields:tt) => {
        settings!(@declare $(#[$meta])* $name $fields);
    };
    (@declare $(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty $(= $default:expr)?,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }
    };
}

/// Declares an enum whose variants carry one value or none.
macro_rules! choice {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident $(($type:ty))? = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name {
            $($(#[$doc])* $variant $(($type))?,)*
        }
    };
}

pub(super) use {choice, settings};
