//! The two macros that declare settings, so that each one's name, type, default and check are written once.

/// Declares a struct with public fields, which a file gives as a table.
///
/// A field is `name: Type = default => check,`. Without a default it is required; if every field has one, the struct
/// implements `Default`. The check is optional, and sees the value that the file gave.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr $(=> $check:expr)?,)*
        }
    ) => {
        settings!(@declare $(#[$meta])* $visibility $name { $($(#[$doc])* $field: $type = $default $(=> $check)?,)* });

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
    ($(#[$meta:meta])* $visibility:vis struct $name:ident $fields:tt) => {
        settings!(@declare $(#[$meta])* $visibility $name $fields);
    };
    (
        @declare $(#[$meta:meta])* $visibility:vis $name:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty $(= $default:expr)? $(=> $check:expr)?,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        const _: () = {
            use $crate::config::setting::{Fields, Setting, TableReader, key_of};

            impl Fields for $name {
                fn read_fields(table: &mut TableReader) -> Option<Self> {
                    $(let $field = table.field::<$type>(
                        key_of(stringify!($field)),
                        None$(.or(Some($default)))?,
                        |_value| Ok(())$(.and($check(_value)))?,
                    );)*
                    Some(Self { $($field: $field?,)* })
                }

                fn write_fields(&self, table: &mut toml::Table) {
                    $(if None::<$type>$(.or(Some($default)))?.as_ref() != Some(&self.$field) {
                        table.insert(key_of(stringify!($field)).into(), self.$field.write());
                    })*
                }

                #[cfg(test)]
                fn field_words() -> Vec<String> {
                    use $crate::config::setting::shown;
                    [$(
                        vec![shown(key_of(stringify!($field)), None::<$type>$(.or(Some($default)))?)],
                        <$type>::words(),
                    )*].concat()
                }
            }
        };
    };
}

/// Declares an enum. A file gives `Variant = "word"` as `"word"`, and `Variant(Type) = "word"` as `{ word = value }`.
macro_rules! choice {
    (
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$doc:meta])* $variant:ident $(($type:ty))? = $word:literal,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name {
            $($(#[$doc])* $variant $(($type))?,)*
        }

        const _: () = {
            use $crate::config::findings::Findings;
            use $crate::config::setting::{self, Setting};
            use $crate::config::tree::Node;

            impl Setting for $name {
                fn read(node: &Node, findings: &mut Findings) -> Option<Self> {
                    let (word, payload) = setting::read_choice(node, &[$($word),*], findings)?;
                    match (word, payload) {
                        $(($word, choice!(@payload $($type)?)) => {
                            Some(Self::$variant $((setting::read_payload::<$type>(node, payload, findings)?))?)
                        })*
                        _ => findings.check(&node.origin, Err(format!("{word} takes no value; write = {word:?}"))),
                    }
                }

                fn write(&self) -> toml::Value {
                    match self {
                        $(choice!(@pattern $variant value $($type)?) => choice!(@write $word value $($type)?),)*
                    }
                }

                #[cfg(test)]
                fn words() -> Vec<String> {
                    [$(vec![$word.to_owned()], $(<$type>::words(),)?)*].concat()
                }
            }
        };
    };
    (@payload) => { None };
    (@payload $type:ty) => { _ };
    (@pattern $variant:ident $value:ident) => { Self::$variant };
    (@pattern $variant:ident $value:ident $type:ty) => { Self::$variant($value) };
    (@write $word:literal $value:ident) => { $word.into() };
    (@write $word:literal $value:ident $type:ty) => { toml::Table::from_iter([($word.into(), $value.write())]).into() };
}

pub(super) use {choice, settings};
