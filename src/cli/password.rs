//! `ringmq password`.

use std::error::Error;
use std::io::{self, IsTerminal, Write};

use argh::FromArgs;

use crate::config::Secret;
use crate::security::hash_password;

/// Print the argon2 hash of a password, for a user in a TOML file. The password is asked for, or read from a pipe.
#[derive(FromArgs)]
#[argh(subcommand, name = "password", example = "$ ringmq password", example = "$ ringmq password < secret.txt")]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<(), Box<dyn Error>> {
    let password = if io::stdin().is_terminal() {
        let password = rpassword::prompt_password("Password: ")?;
        if rpassword::prompt_password("Again: ")? != password {
            return Err("the two passwords differ".into());
        }
        password
    } else {
        io::stdin().lines().next().transpose()?.unwrap_or_default()
    };
    if password.is_empty() {
        return Err("the password is empty".into());
    }
    Ok(writeln!(io::stdout(), "{}", hash_password(&Secret::new(password))?)?)
}
