//! Reads a JavaScript literal without running anything.

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 32;

pub struct Mistake {
    pub offset: usize,
    pub message: String,
}

/// Always stands at the start of a token.
pub struct Reader<'a> {
    source: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut reader = Self { source, rest: source, depth: 0 };
        reader.advance(if source.starts_with("#!") { source.find('\n').unwrap_or(source.len()) } else { 0 });
        reader
    }

    pub fn offset(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    /// Steps over `token` if it is next.
    pub fn take(&mut self, token: &str) -> bool {
        let found =
            if token.starts_with(is_word) { self.word() == token } else { self.rest.starts_with(token) };
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn value(&mut self) -> Result<Value, Mistake> {
        if self.take("{") {
            let fields = self.list("}", |reader| Ok((reader.key()?, reader.value()?)))?;
            return Ok(Map::from_iter(fields).into());
        }
        if self.take("[") {
            return Ok(self.list("]", Self::value)?.into());
        }
        if self.at_string() {
            let mut text = self.string()?;
            while self.take("+") {
                text += &self.string()?;
            }
            return Ok(text.into());
        }
        let end = self.rest.find(|next| !is_word(next) && !"+-.".contains(next)).unwrap_or(self.rest.len());
        let value =
            serde_json::from_str(&self.rest[..end].replace('_', "")).map_err(|_| self.expected("a value"))?;
        self.advance(end);
        Ok(value)
    }

    fn list<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Result<T, Mistake>,
    ) -> Result<Vec<T>, Mistake> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.expected(&format!("at most {MAX_DEPTH} levels")));
        }
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") && !self.rest.starts_with(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        self.depth -= 1;
        Ok(items)
    }

    fn key(&mut self) -> Result<String, Mistake> {
        let key = match self.word() {
            "" if self.at_string() => self.string()?,
            "" => return Err(self.expected("a name")),
            word => {
                self.advance(word.len());
                word.to_owned()
            }
        };
        if self.take(":") { Ok(key) } else { Err(self.expected("`:`")) }
    }

    fn at_string(&self) -> bool {
        self.rest.starts_with(['"', '\'', '`'])
    }

    fn string(&mut self) -> Result<String, Mistake> {
        let mut characters = self.rest.chars();
        let quote =
            characters.next().filter(|_| self.at_string()).ok_or_else(|| self.expected("a string"))?;
        // An escape may be half of a surrogate pair.
        let mut units = Vec::new();
        loop {
            let character = match characters.next() {
                Some(next) if next == quote => break,
                Some('$') if quote == '`' && characters.as_str().starts_with('{') => {
                    return Err(self.expected("a string without `${}`"));
                }
                Some('\r') if characters.as_str().starts_with('\n') => continue,
                Some('\r') if quote == '`' => '\n',
                Some('\\') => match characters.next() {
                    Some(marker @ ('u' | 'x')) => {
                        let code = hexadecimal(&mut characters, marker)
                            .ok_or_else(|| self.expected("a valid escape"))?;
                        match char::from_u32(code) {
                            Some(character) => character,
                            None => {
                                units.push(code as u16);
                                continue;
                            }
                        }
                    }
                    Some('\r') if characters.as_str().starts_with('\n') => {
                        characters.next();
                        continue;
                    }
                    Some('\n' | '\r' | '\u{2028}' | '\u{2029}') | None => continue,
                    Some(other) => escaped(other),
                },
                Some(next) if next != '\n' || quote == '`' => next,
                _ => return Err(self.expected("the string to be closed")),
            };
            units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        }
        self.advance(self.rest.len() - characters.as_str().len());
        Ok(String::from_utf16_lossy(&units))
    }

    fn word(&self) -> &'a str {
        self.rest.split(|next| !is_word(next)).next().unwrap_or_default()
    }

    /// Steps over `bytes`, and over the spaces and comments after them.
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
        while let Some(end) = [("//", "\n"), ("/*", "*/")].iter().find_map(|(open, close)| {
            Some(self.rest.strip_prefix(open)?.split_once(close).map_or("", |(_, after)| after))
        }) {
            self.rest = end.trim_start();
        }
    }

    fn expected(&self, what: &str) -> Mistake {
        let message =
            format!("expected {what}; `meta` must be a plain literal, since it is read without being run");
        Mistake { offset: self.offset(), message }
    }
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

fn escaped(character: char) -> char {
    match character {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'b' => '\u{8}',
        'f' => '\u{c}',
        'v' => '\u{b}',
        '0' => '\0',
        other => other,
    }
}

/// What follows `\x` or `\u`.
fn hexadecimal(characters: &mut std::str::Chars<'_>, marker: char) -> Option<u32> {
    let rest = characters.as_str();
    let (digits, after) = match (marker, rest.strip_prefix('{')) {
        ('u', Some(braced)) => braced.split_once('}')?,
        ('u', None) => rest.split_at_checked(4)?,
        _ => rest.split_at_checked(2)?,
    };
    *characters = after.chars();
    u32::from_str_radix(digits, 16).ok().filter(|code| *code <= u32::from(char::MAX))
}
