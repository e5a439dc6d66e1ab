//! Seeded mutations of good inputs, for the parsers.

use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::TIMEOUT;
use crate::effort::{seeds, test_name};

/// What some syntax gives a meaning to, and what tends to be miscounted. Parted by `·`.
const ODD_PIECES: &str = "\"·'·`·\\·{·}·[·]·(·)·<·>·,·:·: ·;·=·#·*·**·&·|·!·?·$·${·-·.·..·/·//·/*·*/·---·~·%· ·  ·\t·\
    \n·\n\n·\r·\r\n·\0·\x1b·\u{a0}·\u{85}·\u{2028}·\u{feff}·é·İ·ß·€·😀·\\u·\\ud800·\\u{110000}·\\x·null·true·0·-1·0.5·\
    1e308·1e999·nan·inf·4294967296·9223372036854775808·18446744073709551615·99999999999999999999999";
/// Enough to overflow a stack, and to show time that grows with the square.
const LONGEST_RUN: usize = 60_000;

/// The examples as they are, and then mutations of them: one for each of [`seeds`]`(usual)`.
///
/// The input at hand is kept in a file, which stays if the test panics or overflows its stack. One that takes
/// longer than [`TIMEOUT`] ends the process.
pub fn mutations(examples: &[impl AsRef<[u8]>], usual: u64) -> impl Iterator<Item = Vec<u8>> + Send {
    let examples = Vec::from_iter(examples.iter().map(|example| example.as_ref().to_vec()));
    let (witness, count) = (Witness::new(), examples.len() as u64);
    (0..count).chain(seeds(usual).filter(move |seed| *seed >= count)).map(move |seed| {
        let input = examples.get(seed as usize).cloned().unwrap_or_else(|| mutation(&examples, seed));
        witness.note(seed, &input);
        input
    })
}

/// For parsers that take text.
pub fn text_mutations(examples: &[&str], usual: u64) -> impl Iterator<Item = String> + Send {
    mutations(examples, usual).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn mutation(examples: &[Vec<u8>], seed: u64) -> Vec<u8> {
    let random = &mut Rng::with_seed(seed);
    let mut input = random.choice(examples).expect("there is no example").clone();
    // Most changes to the bytes of JSON get no further than its syntax.
    let keeps_json = random.bool();
    for _ in 0..random.choice([1, 1, 2, 3, 8]).unwrap_or_default() {
        let other = random.choice(examples).expect("there is no example");
        if !keeps_json || change_json(&mut input, random).is_none() {
            change_bytes(&mut input, other, random);
        }
    }
    input
}

fn change_bytes(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let place = span(input, random);
    let odd = random.choice(Vec::from_iter(ODD_PIECES.split('·'))).unwrap_or_default().as_bytes();
    let (borrowed, before) = (&other[span(other, random)], place.start..place.start);
    let run = |piece: &[u8], random: &mut Rng| piece.repeat(random.usize(..LONGEST_RUN) / piece.len().max(1));
    let (place, new) = match random.u8(..40) {
        0..8 => (before, odd.to_vec()),
        8..16 => (place, odd.to_vec()),
        16..21 => (place, Vec::new()),
        21..27 => (before, borrowed.to_vec()),
        27..33 => (place, borrowed.to_vec()),
        33..35 => (before, input[place].to_vec()),
        35 => (place.start..input.len(), Vec::new()),
        36 | 37 => (before, vec![random.u8(..)]),
        38 => (before, run(odd, random)),
        _ => (before, run(&input[place], random)),
    };
    input.splice(place, new);
}

/// A word, a line or a few bytes.
fn span(text: &[u8], random: &mut Rng) -> Range<usize> {
    let at = random.usize(..=text.len());
    let around = |ends: fn(&u8) -> bool| {
        let start = text[..at].iter().rposition(ends).map_or(0, |end| end + 1);
        start..text[at..].iter().position(ends).map_or(text.len(), |length| at + length)
    };
    match random.u8(..3) {
        0 => around(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_'),
        1 => {
            let line = around(|byte| *byte == b'\n');
            line.start..text.len().min(line.end + 1)
        }
        _ => at..text.len().min(at + random.usize(..6)),
    }
}

/// Replaces one value in a line that ends in a JSON object.
fn change_json(input: &mut Vec<u8>, random: &mut Rng) -> Option<()> {
    let starts = (0..input.len()).filter(|at| *at == 0 || input[at - 1] == b'\n');
    let lines = starts.filter_map(|start| {
        let line = input[start..].split(|byte| *byte == b'\n').next()?;
        Some(start + line.iter().position(|byte| *byte == b'{')?..start + line.len())
    });
    let place = random.choice(Vec::from_iter(lines))?;
    let mut whole: Value = serde_json::from_slice(&input[place.clone()]).ok()?;
    let borrowed = part(&mut whole, random).clone();
    let target = part(&mut whole, random);
    *target = match (random.u8(..3), &*target) {
        (0, _) => borrowed,
        (1, Value::String(text)) => {
            let mut bytes = text.clone().into_bytes();
            change_bytes(&mut bytes, text.as_bytes(), random);
            String::from_utf8_lossy(&bytes).into()
        }
        _ => {
            let odd =
                json!([null, true, false, 0, -1, 0.5, 1e308, 10_000, u64::MAX, "", "é", [], {}, [target]]);
            random.choice(odd.as_array()?)?.clone()
        }
    };
    input.splice(place, whole.to_string().into_bytes());
    Some(())
}

fn part<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
    if count == 0 || random.u8(..8) == 0 {
        return value;
    }
    let index = random.usize(..count);
    match value {
        Value::Array(items) => part(&mut items[index], random),
        Value::Object(fields) => part(fields.values_mut().nth(index).expect("it was counted"), random),
        other => other,
    }
}

/// Knows the input at hand, whichever way the test ends.
struct Witness {
    file: tempfile::TempPath,
    seeds: mpsc::Sender<u64>,
    seed: std::cell::Cell<u64>,
}

impl Witness {
    fn new() -> Self {
        let prefix = format!("subcontract-fuzz-{}-", test_name().replace("::", "-"));
        let file =
            tempfile::NamedTempFile::with_prefix(prefix).expect("no file could be made").into_temp_path();
        let ((seeds, started), path) = (mpsc::channel(), file.to_path_buf());
        thread::spawn(move || {
            let mut seed = 0;
            loop {
                match started.recv_timeout(TIMEOUT) {
                    Ok(next) => seed = next,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        writeln!(io::stderr(), "SUBCONTRACT_SEEDS={seed} hangs on {}", path.display()).ok();
                        std::process::abort();
                    }
                }
            }
        });
        Self { file, seeds, seed: 0.into() }
    }

    fn note(&self, seed: u64, input: &[u8]) {
        fs::write(&self.file, input).expect("the input could not be kept");
        self.seed.set(seed);
        self.seeds.send(seed).ok();
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if thread::panicking() {
            self.file.disable_cleanup(true);
            eprintln!("SUBCONTRACT_SEEDS={} failed on {}", self.seed.get(), self.file.display());
        }
    }
}
