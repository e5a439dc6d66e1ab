//! Reads a shell script far enough to see the commands that are spelled out in it.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

const MAX_NESTING: usize = 4;
/// These run what follows them.
const WRAPPERS: [&str; 25] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "command", "exec", "env", "nice",
    "nohup", "setsid", "sudo", "timeout", "xargs", "npx", "bunx", "python", "python3", "node", "uv",
];

#[derive(Default)]
pub struct Command {
    /// From the program on.
    words: Vec<String>,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
}

impl Command {
    /// Without its folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(word))
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// One word for a shell, whatever it holds.
pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "/-_.".contains(letter));
    if is_plain && !word.is_empty() { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// In order, with a subshell's brackets as commands, and with those that `sh -c` and `eval` are given.
pub fn commands(script: &str) -> Vec<Command> {
    nested(script, 0)
}

fn nested(script: &str, depth: usize) -> Vec<Command> {
    let mut all = Vec::new();
    for mut command in split(script) {
        let is_prelude = |word: &String| {
            WRAPPERS.contains(&file_name(word))
                || word.contains('=')
                || word.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit())
        };
        // `command -v claude` only looks.
        let only_looks = command.words.starts_with(&["command".into(), "-v".into()]);
        let prelude = command.words.iter().take_while(|word| !only_looks && is_prelude(word)).count();
        command.words.drain(..prelude);
        let arguments = command.arguments();
        let inner = match command.program() {
            "eval" => Some(arguments.join(" ")),
            "sh" | "bash" | "zsh" | "dash" => {
                let is_flag =
                    |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
                arguments.iter().skip_while(|word| !is_flag(word)).nth(1).cloned()
            }
            _ => None,
        };
        all.push(command);
        all.extend(
            inner.filter(|_| depth < MAX_NESTING).into_iter().flat_map(|inner| nested(&inner, depth + 1)),
        );
    }
    all
}

fn split(script: &str) -> Vec<Command> {
    let (mut letters, mut commands) = (script.chars().peekable(), Vec::new());
    let (mut command, mut documents) = (Command::default(), Vec::new());
    while let Some(&letter) = letters.peek() {
        if !ends_word(letter) && letter != '#' {
            let word = word(&mut letters);
            let is_descriptor = matches!(letters.peek(), Some('>' | '<')) && word.parse::<u8>().is_ok();
            command.words.extend(Some(word).filter(|word| !is_descriptor && !word.is_empty()));
            continue;
        }
        letters.next();
        match letter {
            '#' => while letters.next_if(|letter| *letter != '\n').is_some() {},
            '>' | '<' => {
                let rest =
                    String::from_iter(std::iter::from_fn(|| letters.next_if(|next| "<>&|-".contains(*next))));
                while letters.next_if(|next| matches!(next, ' ' | '\t')).is_some() {}
                let target = word(&mut letters);
                match (letter, rest.as_str()) {
                    ('<', "<" | "<-") => documents.push(target),
                    ('>', "" | ">" | "|") if !target.is_empty() => command.outputs.push(target),
                    _ => {}
                }
            }
            '\n' => {
                commands.push(take(&mut command));
                documents.drain(..).for_each(|end| skip_document(&mut letters, &end));
            }
            '(' | ')' => commands
                .extend([take(&mut command), Command { words: vec![letter.into()], outputs: Vec::new() }]),
            _ if letter.is_whitespace() => {}
            _ => commands.push(take(&mut command)),
        }
    }
    commands.push(command);
    commands
}

fn ends_word(letter: char) -> bool {
    letter.is_whitespace() || ";&|()`<>".contains(letter)
}

fn word(letters: &mut Peekable<Chars>) -> String {
    let (mut word, mut quote) = (String::new(), None);
    while let Some(letter) = letters.next_if(|letter| quote.is_some() || !ends_word(*letter)) {
        match (letter, quote) {
            ('\'' | '"', None) => quote = Some(letter),
            _ if quote == Some(letter) => quote = None,
            ('\\', None | Some('"')) => word.extend(letters.next().filter(|next| *next != '\n')),
            _ => word.push(letter),
        }
    }
    word
}

fn skip_document(letters: &mut Peekable<Chars>, end: &str) {
    while letters.peek().is_some() {
        if String::from_iter(letters.by_ref().take_while(|letter| *letter != '\n')).trim() == end {
            return;
        }
    }
}
