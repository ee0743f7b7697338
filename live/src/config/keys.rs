//! Reads one table of the network's file. Every error names the line.

use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Error, list};

/// A value, and where the file has it.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub place: String,
}

pub struct File<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl File<'_> {
    pub fn place(&self, offset: usize) -> String {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}", self.path.display())
    }
}

pub struct Keys<'a> {
    file: &'a File<'a>,
    table: &'a DeTable<'a>,
    /// As in "source `east`".
    pub title: String,
    pub name: String,
    pub place: String,
}

pub type Value<'a> = DeValue<'a>;
pub type Parsed<T> = Result<T, String>;

impl<'a> Keys<'a> {
    pub fn root(file: &'a File<'a>, table: &'a DeTable<'a>) -> Self {
        let place = file.path.display().to_string();
        Self { file, table, title: "the network".to_owned(), name: String::new(), place }
    }

    /// In the file's order.
    fn entries(&self) -> Vec<(&'a str, usize, &'a Value<'a>)> {
        let entries = self.table.iter().map(|(key, value)| (&**key.get_ref(), key.span().start, value.get_ref()));
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|&(_, offset, _)| offset);
        entries
    }

    fn get(&self, key: &str) -> Option<&'a Spanned<Value<'a>>> {
        self.table.get(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Refuses every other key.
    pub fn allow(&self, known: &[&[&str]]) -> Result<(), Error> {
        let known = known.concat();
        self.entries().into_iter().find(|(key, ..)| !known.contains(key)).map_or(Ok(()), |(key, offset, _)| {
            let cause = format!("{} has no key `{key}`; its keys are {}", self.title, list(known));
            Err(Error::new(&self.file.place(offset), cause))
        })
    }

    /// An error at this key, or at the table if it lacks the key.
    pub fn error(&self, key: &str, cause: impl Display) -> Error {
        match self.get(key) {
            Some(value) => {
                Error::new(&self.file.place(value.span().start), format!("`{key}` of {}: {cause}", self.title))
            }
            None => Error::new(&self.place, format!("{} needs `{key}`: {cause}", self.title)),
        }
    }

    /// Refuses these keys, for this reason.
    pub fn forbid(&self, keys: &[&str], reason: &str) -> Result<(), Error> {
        keys.iter().find(|key| self.has(key)).map_or(Ok(()), |key| Err(self.error(key, reason)))
    }

    pub fn placed<T>(&self, key: &str, parse: impl FnOnce(&Value<'a>) -> Parsed<T>) -> Result<Option<At<T>>, Error> {
        let Some(found) = self.get(key) else { return Ok(None) };
        let value = parse(found.get_ref()).map_err(|cause| self.error(key, cause))?;
        Ok(Some(At { value, place: self.file.place(found.span().start) }))
    }

    pub fn optional<T>(&self, key: &str, parse: impl FnOnce(&Value<'a>) -> Parsed<T>) -> Result<Option<T>, Error> {
        Ok(self.placed(key, parse)?.map(|found| found.value))
    }

    /// `meaning` says what the key is for.
    pub fn needed<T>(
        &self,
        key: &str,
        meaning: &str,
        parse: impl FnOnce(&Value<'a>) -> Parsed<T>,
    ) -> Result<At<T>, Error> {
        self.placed(key, parse)?.ok_or_else(|| self.error(key, meaning))
    }

    /// Paths count from the file's own folder.
    pub fn path(&self, value: &Value<'_>) -> Parsed<PathBuf> {
        Ok(self.file.path.parent().unwrap_or(Path::new("")).join(text(value)?))
    }

    fn inner(&self, key: &str, title: String, offset: usize, value: &'a Value<'a>) -> Result<Self, Error> {
        let place = self.file.place(offset);
        match value.as_table() {
            Some(table) => Ok(Self { file: self.file, table, title, name: key.to_owned(), place }),
            None => Err(Error::new(&place, format!("{title} must be a table, not {}", kind_of(value)))),
        }
    }

    fn table(&self, key: &str) -> Result<Option<Self>, Error> {
        let title = format!("`{key}` of {}", self.title);
        self.get(key).map(|value| self.inner(key, title, value.span().start, value.get_ref())).transpose()
    }

    /// The tables under this key, such as `[sources.east]`. `noun` is what one of them is.
    pub fn parts(&self, key: &str, noun: &str) -> Result<Vec<Self>, Error> {
        let entries = self.table(key)?.map(|parts| parts.entries()).unwrap_or_default();
        let part = |(name, offset, value): (&str, usize, &'a Value<'a>)| {
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
                let cause = format!("the name `{name}` may have only ASCII letters, digits, `_` and `-`");
                return Err(Error::new(&self.file.place(offset), cause));
            }
            self.inner(name, format!("{noun} `{name}`"), offset, value)
        };
        entries.into_iter().map(part).collect()
    }

    /// The entries of a table whose keys are the user's.
    pub fn map<T>(&self, key: &str, parse: impl Fn(&Value<'a>) -> Parsed<T>) -> Result<Vec<(String, At<T>)>, Error> {
        let Some(map) = self.table(key)? else { return Ok(Vec::new()) };
        map.entries().into_iter().map(|(name, ..)| Ok((name.to_owned(), map.needed(name, "", &parse)?))).collect()
    }
}

fn kind_of(value: &Value<'_>) -> String {
    let kind = value.type_str();
    format!("{} {kind}", if kind.starts_with(['a', 'i']) { "an" } else { "a" })
}

pub fn expected(what: &str, value: &Value<'_>) -> String {
    format!("expected {what}, not {}", kind_of(value))
}

pub fn text(value: &Value<'_>) -> Parsed<String> {
    match value.as_str() {
        Some("") => Err("it is empty".to_owned()),
        text => text.map(str::to_owned).ok_or_else(|| expected("text in quotes", value)),
    }
}

/// Text that means something more.
pub fn spelled<T, E: Display>(parse: impl Fn(&str) -> Result<T, E>) -> impl Fn(&Value<'_>) -> Parsed<T> {
    move |value| parse(&text(value)?).map_err(|cause| cause.to_string())
}

pub fn flag(value: &Value<'_>) -> Parsed<bool> {
    value.as_bool().ok_or_else(|| expected("true or false", value))
}

pub fn integer(value: &Value<'_>) -> Option<i64> {
    value.as_integer().and_then(|number| i64::from_str_radix(number.as_str(), number.radix()).ok())
}

pub fn number(range: RangeInclusive<u64>) -> impl Fn(&Value<'_>) -> Parsed<u64> {
    move |value| {
        let number = integer(value).and_then(|number| u64::try_from(number).ok()).filter(|it| range.contains(it));
        number.ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
    }
}

pub fn size(value: &Value<'_>) -> Parsed<usize> {
    let spelling = integer(value).map_or_else(|| text(value), |bytes| Ok(bytes.to_string()))?;
    followby_formats::size_bytes(&spelling).map_err(str::to_owned)
}

pub fn choice<T: Copy>(choices: &'static [(&str, T)]) -> impl Fn(&Value<'_>) -> Parsed<T> {
    move |value| {
        let found = choices.iter().find(|(name, _)| Some(*name) == value.as_str());
        found
            .map(|&(_, choice)| choice)
            .ok_or_else(|| format!("the choices are {}", list(choices.iter().map(|it| it.0))))
    }
}

/// One value, or an array of them.
pub fn several<T: PartialEq>(parse: impl Fn(&Value<'_>) -> Parsed<T>) -> impl Fn(&Value<'_>) -> Parsed<Vec<T>> {
    move |value| {
        let Some(array) = value.as_array() else { return parse(value).map(|one| vec![one]) };
        let all = array.iter().map(|element| parse(element.get_ref())).collect::<Parsed<Vec<T>>>()?;
        match (1..all.len()).find(|&index| all[..index].contains(&all[index])) {
            Some(index) => Err(format!("its element {} repeats an earlier one", index + 1)),
            None if all.is_empty() => Err("it is empty".to_owned()),
            None => Ok(all),
        }
    }
}

/// A host and a port. A port alone is on loopback.
fn host_and_port(value: &Value<'_>) -> Option<String> {
    let spelling = integer(value).map(|port| port.to_string()).or_else(|| value.as_str().map(str::to_owned))?;
    let (host, port) = spelling.rsplit_once(':').unwrap_or(("", &spelling));
    let is_host = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_[]:".contains(&byte));
    let host = if host.is_empty() { &Ipv4Addr::LOCALHOST.to_string() } else { host };
    port.parse::<u16>().ok().filter(|_| is_host).map(|port| format!("{host}:{port}"))
}

pub fn local_address(value: &Value<'_>) -> Parsed<SocketAddr> {
    let address = host_and_port(value).and_then(|it| it.replace("localhost:", "127.0.0.1:").parse().ok());
    address.ok_or_else(|| "expected a port, or an IP address and a port, such as 9001 or \"0.0.0.0:9001\"".to_owned())
}

pub fn peer_address(value: &Value<'_>) -> Parsed<String> {
    let address = host_and_port(value).filter(|address| !address.ends_with(":0"));
    address.ok_or_else(|| "expected a port, or a host and a port, such as 4222 or \"broker:4222\"".to_owned())
}
