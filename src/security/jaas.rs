//! ActiveMQ's properties, certificate and guest login modules, combined by the rules of JAAS.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;

use super::files::{self, LoadError};
use super::login_config::{self, ModuleLine};
use super::password::Digest;
use super::{Credentials, Principal};
use crate::config::jasypt::Decryptor;
use crate::config::{NameRegex, Secret};

const PACKAGE: &str = "org.apache.activemq.jaas.";
/// Options that every module takes and that change no decision. SIGHUP does the reloading.
const IDLE_OPTIONS: [&str; 2] = ["debug", "reload"];

/// One entry of a `login.config`.
pub(super) struct Chain(Vec<(Flag, Module)>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flag {
    Required,
    Requisite,
    Sufficient,
    Optional,
}

/// By user.
type Groups = HashMap<String, Vec<String>>;

enum Module {
    Properties { passwords: HashMap<String, Digest>, decoy: Digest, groups: Groups },
    Certificate { by_subject: HashMap<String, String>, by_pattern: Vec<(NameRegex, String)>, groups: Groups },
    Guest { guest: Principal, refuses_passwords: bool },
}

impl Chain {
    pub fn load(file: &Path, entry: &str) -> Result<Self, LoadError> {
        let entries = login_config::parse(&String::from_utf8_lossy(&files::read(file)?))
            .map_err(|line| LoadError::new(file, format!("line {line} is not valid in a login.config")))?;
        let (_, lines) = entries
            .into_iter()
            .find(|(name, _)| name == entry)
            .ok_or_else(|| LoadError::new(file, format!("has no entry named {entry:?}")))?;
        let load = |ModuleLine { class, flag, options }| {
            let flag = match flag.to_ascii_lowercase().as_str() {
                "required" => Flag::Required,
                "requisite" => Flag::Requisite,
                "sufficient" => Flag::Sufficient,
                "optional" => Flag::Optional,
                _ => return Err(LoadError::new(file, format!("{class:?} needs a flag such as required"))),
            };
            Ok((flag, Module::load(&class, Options { file, values: options })?))
        };
        lines.into_iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    /// The user is the first that a module names, with the groups of every module that passed.
    pub fn log_in(&self, credentials: &Credentials, subject: Option<&str>) -> Option<Principal> {
        let mut principal: Option<Principal> = None;
        for (flag, module) in &self.0 {
            match (module.log_in(credentials, subject), &mut principal) {
                (None, _) if matches!(flag, Flag::Required | Flag::Requisite) => return None,
                (None, _) => continue,
                (Some(found), Some(first)) => first.groups.extend(found.groups),
                (found, None) => principal = found,
            }
            if *flag == Flag::Sufficient {
                break;
            }
        }
        principal
    }
}

impl Module {
    fn load(class: &str, mut options: Options) -> Result<Self, LoadError> {
        let module = match class.strip_prefix(PACKAGE) {
            Some("PropertiesLoginModule") => {
                let (users, groups) = options.users_and_groups("properties")?;
                let decryptor = options.decryptor();
                let digest = |(user, password): (String, String)| match decryptor.reveal(&password) {
                    Ok(password) => Ok((user, Digest::of(&Secret::new(password)))),
                    Err(cause) => Err(options.error(format!("the password of {user:?} {cause}"))),
                };
                let passwords = users.into_iter().map(digest).collect::<Result<_, _>>()?;
                Self::Properties { passwords, decoy: Digest::of(&Secret::default()), groups }
            }
            Some("TextFileCertificateLoginModule") => {
                let (users, groups) = options.users_and_groups("textfiledn")?;
                let (mut by_subject, mut by_pattern) = (HashMap::default(), Vec::new());
                for (user, subject) in users {
                    match subject.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')).map(NameRegex::new) {
                        Some(Ok(pattern)) => by_pattern.push((pattern, user)),
                        Some(Err(_)) => return Err(options.error(format!("the pattern of {user:?} is not usable"))),
                        None => _ = by_subject.insert(subject, user),
                    }
                }
                Self::Certificate { by_subject, by_pattern, groups }
            }
            Some("GuestLoginModule") => Self::Guest {
                guest: Principal {
                    name: options.take(&format!("{PACKAGE}guest.user")).unwrap_or("guest".into()),
                    groups: vec![options.take(&format!("{PACKAGE}guest.group")).unwrap_or("guests".into())],
                    hash: None,
                },
                refuses_passwords: options.take_flag("credentialsInvalidate"),
            },
            _ => {
                return Err(options.error(format!(
                    "the login module {class:?} is not supported; ringmq has ActiveMQ's PropertiesLoginModule, \
                     TextFileCertificateLoginModule and GuestLoginModule"
                )));
            }
        };
        match options.values.keys().find(|name| !IDLE_OPTIONS.contains(&name.as_str())) {
            Some(name) => Err(options.error(format!("the option {name:?} of {class} is not supported"))),
            None => Ok(module),
        }
    }

    fn log_in(&self, credentials: &Credentials, subject: Option<&str>) -> Option<Principal> {
        let (name, groups) = match self {
            Self::Guest { guest, refuses_passwords } => {
                return (!refuses_passwords || credentials.password.is_none()).then(|| guest.clone());
            }
            Self::Properties { passwords, decoy, groups } => {
                let user = passwords.get_key_value(credentials.user.as_ref()?);
                let digest = user.map_or(decoy, |(_, digest)| digest);
                let is_match = digest.matches(credentials.password.as_ref().unwrap_or(&Secret::default()));
                (user.filter(|_| is_match)?.0, groups)
            }
            Self::Certificate { by_subject, by_pattern, groups } => {
                let subject = subject?;
                let matching = || by_pattern.iter().find(|(pattern, _)| pattern.matches(subject)).map(|(_, user)| user);
                (by_subject.get(subject).or_else(matching)?, groups)
            }
        };
        Some(Principal { name: name.clone(), groups: groups.get(name).cloned().unwrap_or_default(), hash: None })
    }
}

/// A module's options. Whatever is left when the module has taken its own is unknown.
struct Options<'a> {
    file: &'a Path,
    values: BTreeMap<String, String>,
}

impl Options<'_> {
    fn take(&mut self, name: &str) -> Option<String> {
        self.values.remove(name)
    }

    fn take_flag(&mut self, name: &str) -> bool {
        self.take(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn error(&self, cause: String) -> LoadError {
        LoadError::new(self.file, cause)
    }

    /// For passwords that are written as `ENC(...)`.
    fn decryptor(&mut self) -> Decryptor {
        const VARIABLE: &str = "ACTIVEMQ_ENCRYPTION_PASSWORD";
        let password = match self.take_flag("decrypt") {
            true => std::env::var(VARIABLE).map_err(|_| format!("set the environment variable {VARIABLE}")),
            false => Err("the login module lacks decrypt=true".into()),
        };
        let stock = Decryptor::default();
        Decryptor { algorithm: self.take("algorithm").unwrap_or(stock.algorithm), password, ..stock }
    }

    fn users_and_groups(&mut self, family: &str) -> Result<(BTreeMap<String, String>, Groups), LoadError> {
        let conf = self.file.parent().unwrap_or(self.file);
        let folder = conf.join(self.take("baseDir").unwrap_or_default().replace("${activemq.conf}", "."));
        let mut read = |kind: &str| {
            let name = self.take(&format!("{PACKAGE}{family}.{kind}")).unwrap_or(kind.into());
            files::read_properties(&folder.join(name))
        };
        let (users, mut groups) = (read("user")?, Groups::default());
        for (group, members) in read("group")? {
            // As in ActiveMQ, a space is part of a member's name, so nobody gains a group by the swap.
            members.split(',').for_each(|user| groups.entry(user.into()).or_default().push(group.clone()));
        }
        Ok((users, groups))
    }
}
