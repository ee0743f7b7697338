//! Rewrites a pattern of `java.util.regex` in the syntax of `regex-syntax`.
//!
//! The two look alike but differ in meaning: in Java, `\w` and `(?i)` are ASCII, `.` stops at five line ends, `a++` is
//! possessive, and `[[:alpha:]]` is a set of five characters. So nothing is passed on as it was written.

use std::fmt::Write;

pub enum Problem {
    Unsupported(&'static str),
    Malformed(&'static str),
}

use Problem::{Malformed, Unsupported};

const DEPTH_MAX: usize = 60;
const NOTHING_TO_REPEAT: Problem = Malformed("a repeat has nothing before it to repeat");

const POSIX: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    unicode_case: bool,
    dot_matches_all: bool,
    unix_lines: bool,
}

enum Atom {
    Letter(char),
    /// In brackets.
    Class(String),
}

struct Translator<'a> {
    rest: &'a str,
    flags: Flags,
    depth: usize,
}

pub fn translate(pattern: &str) -> Result<String, Problem> {
    let pattern = unquote(pattern);
    let mut translator = Translator { rest: &pattern, flags: Flags::default(), depth: 0 };
    let translated = translator.alternatives()?;
    if translator.rest.is_empty() { Ok(translated) } else { Err(Malformed("a `)` closes nothing")) }
}

fn literal(letter: char) -> String {
    format!("\\x{{{:X}}}", u32::from(letter))
}

/// Escapes each character between `\Q` and `\E`.
fn unquote(mut rest: &str) -> String {
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        out += before;
        if let Some(after) = after.strip_prefix('Q') {
            let quoted;
            (quoted, rest) = after.split_once("\\E").unwrap_or((after, ""));
            out.extend(quoted.chars().map(literal));
        } else {
            let escaped;
            (escaped, rest) = after.split_at(after.ceil_char_boundary(1));
            out.extend(["\\", escaped]);
        }
    }
    out + rest
}

impl<'a> Translator<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn letter(&mut self, lack: &'static str) -> Result<char, Problem> {
        let letter = self.rest.chars().next().ok_or(Malformed(lack))?;
        self.rest = &self.rest[letter.len_utf8()..];
        Ok(letter)
    }

    fn until(&mut self, end: char, lack: &'static str) -> Result<&'a str, Problem> {
        let before;
        (before, self.rest) = self.rest.split_once(end).ok_or(Malformed(lack))?;
        Ok(before)
    }

    fn deeper(&mut self, read: fn(&mut Self) -> Result<String, Problem>) -> Result<String, Problem> {
        if self.depth == DEPTH_MAX {
            return Err(Unsupported("nesting more than 60 deep"));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    /// Up to a `)` or the end.
    fn alternatives(&mut self) -> Result<String, Problem> {
        let mut out = String::new();
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                out.push('|');
                continue;
            }
            let atom = self.atom()?;
            let _ = write!(out, "(?:{atom}){}", self.quantifier()?);
        }
        Ok(out)
    }

    fn quantifier(&mut self) -> Result<String, Problem> {
        let quantifier = if self.eat("{") {
            let counts = self.until('}', "a `{` isn't closed")?;
            let is_count = |byte: u8| byte.is_ascii_digit() || byte == b',';
            if counts.starts_with(',') || !counts.bytes().all(is_count) {
                return Err(Malformed("a repeat is `{n}`, `{n,}` or `{n,m}`"));
            }
            format!("{{{counts}}}")
        } else {
            let Some(sign) = ["*", "+", "?"].into_iter().find(|sign| self.eat(sign)) else { return Ok(String::new()) };
            sign.to_owned()
        };
        // A reluctant repeat matches the same whole texts as a greedy one.
        if !self.eat("?") && self.eat("+") { Err(Unsupported("a possessive repeat")) } else { Ok(quantifier) }
    }

    fn atom(&mut self) -> Result<String, Problem> {
        let anchors = [("^", "^"), ("$", "$"), ("\\A", "^"), ("\\z", "$"), ("\\Z", "$")];
        let boundaries = [("\\b", "(?-u:\\b)"), ("\\B", "(?-u:\\B)")];
        let line_end = ("\\R", "\\r\\n|[\\n-\\r\\x{85}\\x{2028}\\x{2029}]");
        if let Some((_, own)) = anchors.into_iter().chain(boundaries).chain([line_end]).find(|(java, _)| self.eat(java))
        {
            return Ok(own.to_owned());
        }
        let atom = match self.letter("it ends too soon")? {
            '(' => return self.deeper(Self::group),
            '*' | '+' | '?' | '{' => return Err(NOTHING_TO_REPEAT),
            '.' if self.flags.dot_matches_all => return Ok("(?s:.)".to_owned()),
            '.' if self.flags.unix_lines => return Ok(".".to_owned()),
            '.' => return Ok("[^\\n\\r\\x{85}\\x{2028}\\x{2029}]".to_owned()),
            '[' => Atom::Class(self.deeper(Self::class)?),
            '\\' => self.escape()?,
            letter => Atom::Letter(letter),
        };
        let class = match atom {
            Atom::Letter(letter) => format!("[{}]", self.range(letter, letter)),
            Atom::Class(class) => class,
        };
        Ok(if self.flags.ignores_case && self.flags.unicode_case { format!("(?i){class}") } else { class })
    }

    /// After `(`.
    fn group(&mut self) -> Result<String, Problem> {
        let outer = self.flags;
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.eat(opening)) {
            return Err(Unsupported("look-around"));
        } else if self.eat("?>") {
            return Err(Unsupported("an atomic group"));
        } else if self.eat("?<") {
            self.until('>', "a group's name isn't closed")?;
        } else if self.eat("?") {
            let mut on = true;
            loop {
                match self.letter("a `(` isn't closed")? {
                    ')' if self.rest.starts_with(['*', '+', '?', '{']) => return Err(NOTHING_TO_REPEAT),
                    ')' => return Ok(String::new()),
                    ':' => break,
                    '-' => on = false,
                    'i' => self.flags.ignores_case = on,
                    'u' => self.flags.unicode_case = on,
                    's' => self.flags.dot_matches_all = on,
                    'd' => self.flags.unix_lines = on,
                    'm' | 'x' | 'U' | 'c' => return Err(Unsupported("a flag other than `i`, `u`, `s` and `d`")),
                    _ => return Err(Malformed("an unknown flag follows `(?`")),
                }
            }
        }
        let inner = self.alternatives()?;
        self.flags = outer;
        if self.eat(")") { Ok(inner) } else { Err(Malformed("a `(` isn't closed")) }
    }

    /// After `[`.
    fn class(&mut self) -> Result<String, Problem> {
        const UNCLOSED: &str = "a `[` isn't closed";
        let opening = if self.eat("^") { "[^" } else { "[" };
        let mut items = String::new();
        while items.is_empty() || !self.eat("]") {
            if self.eat("&&") {
                if items.is_empty() || items.ends_with('&') || self.rest.starts_with([']', '&']) {
                    return Err(Unsupported("`&&` with nothing on one side"));
                }
                items += "&&";
                continue;
            }
            items += &match self.class_atom(UNCLOSED)? {
                Atom::Class(class) => class,
                Atom::Letter(low) if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.eat("-") => {
                    self.range(low, low)
                }
                Atom::Letter(low) => match self.class_atom(UNCLOSED)? {
                    Atom::Letter(high) if low <= high => self.range(low, high),
                    _ => return Err(Malformed("a range must go from one character up to another")),
                },
            };
        }
        Ok(format!("{opening}{items}]"))
    }

    fn class_atom(&mut self, lack: &'static str) -> Result<Atom, Problem> {
        match self.letter(lack)? {
            '[' => self.deeper(Self::class).map(Atom::Class),
            '\\' => self.escape(),
            letter => Ok(Atom::Letter(letter)),
        }
    }

    /// The items of a class for these characters, and under `(?i)` for the other case of its ASCII letters.
    fn range(&self, low: char, high: char) -> String {
        let twins =
            ('A'..='Z').chain('a'..='z').filter(|letter| self.flags.ignores_case && (low..=high).contains(letter));
        let twins: String = twins.map(|letter| char::from(letter as u8 ^ 0x20)).collect();
        format!("{}-{}{twins}", literal(low), literal(high))
    }

    fn code(&mut self, digits: usize, radix: u32) -> Result<u32, Problem> {
        let lack = || Malformed("an escape lacks the digits of its character");
        let code;
        (code, self.rest) = self.rest.split_at_checked(digits).ok_or_else(lack)?;
        u32::from_str_radix(code, radix).ok().filter(|_| !code.starts_with('+')).ok_or_else(lack)
    }

    /// After `\`.
    fn escape(&mut self) -> Result<Atom, Problem> {
        let letter = self.letter("it ends in a backslash")?;
        let class = |items: &str| Ok(Atom::Class(format!("[{}{items}]", if letter.is_uppercase() { "^" } else { "" })));
        let code = match letter {
            'd' | 'D' => return class("0-9"),
            'w' | 'W' => return class("0-9A-Za-z_"),
            's' | 'S' => return class(" \\t-\\r"),
            'h' | 'H' => return class(" \\t\\xA0\\x{1680}\\x{180E}\\x{2000}-\\x{200A}\\x{202F}\\x{205F}\\x{3000}"),
            'v' | 'V' => return class("\\n-\\r\\x{85}\\x{2028}\\x{2029}"),
            'p' | 'P' => return class(&self.property()?),
            '1'..='9' | 'k' => return Err(Unsupported("a back-reference")),
            'G' | 'X' | 'N' => return Err(Unsupported("`\\G`, `\\X` or `\\N`")),
            't' => 0x09,
            'n' => 0x0A,
            'f' => 0x0C,
            'r' => 0x0D,
            'a' => 0x07,
            'e' => 0x1B,
            'c' => u32::from(self.letter("`\\c` needs a letter")?) ^ 0x40,
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                self.code(self.rest.bytes().take(most).take_while(|byte| matches!(byte, b'0'..=b'7')).count(), 8)?
            }
            'x' if self.eat("{") => {
                let code = self.code(self.rest.find('}').unwrap_or(0), 16)?;
                self.eat("}");
                code
            }
            'x' => self.code(2, 16)?,
            'u' => match self.code(4, 16)? {
                high @ 0xD800..0xDC00 if self.eat("\\u") => {
                    0x10000 + ((high & 0x3FF) << 10 | self.code(4, 16)? & 0x3FF)
                }
                code => code,
            },
            _ if letter.is_ascii_alphabetic() => return Err(Malformed("a backslash comes before an unknown letter")),
            _ => letter.into(),
        };
        char::from_u32(code).map(Atom::Letter).ok_or(Malformed("an escape is the code of no character"))
    }

    /// After `\p`: the items of a class.
    fn property(&mut self) -> Result<String, Problem> {
        let name = match self.letter("`\\p` needs a name")? {
            '{' => self.until('}', "a `{` isn't closed")?.to_owned(),
            letter => letter.to_string(),
        };
        Ok(match name.as_str() {
            "Lower" | "Upper" if self.flags.ignores_case => "A-Za-z".to_owned(),
            "Lu" | "Ll" | "Lt" if self.flags.ignores_case => "\\p{LC}".to_owned(),
            name if POSIX.contains(&name) => format!("[:{}:]", name.to_ascii_lowercase()),
            name if name.starts_with("In") || name.starts_with("java") => {
                return Err(Unsupported("a Unicode block or a `java` class"));
            }
            name => format!("\\p{{{}}}", name.strip_prefix("Is").unwrap_or(name)),
        })
    }
}
