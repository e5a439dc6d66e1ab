//! `grep`: lines by regular expression, in the order of the walk however many threads search.

use std::fmt::Write;
use std::io;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use rustix::fs::{FileType, OFlags};
use subcontract_core::{ToolResult, text};

use crate::files::{Attempt, Files, answer};
use crate::found::Found;
use crate::glob::Search;
use crate::open;
use crate::place::{Place, shown};
use crate::walk::Walk;

const BATCH_FILES: usize = 64;
/// How much of a matching line is shown, and how much of that may lie before the match.
const EXCERPT_BYTES: usize = 300;
const LEAD_BYTES: usize = 100;
const LINE_BYTES: usize = 16 << 20;
const COMPLAINT_BYTES: usize = 300;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(8));

/// One call's work. Threads take batches in order and finish those that they took, so what has
/// been searched when the output is full is always a start of the walk.
struct Job<'a> {
    files: &'a Files,
    folder: PathBuf,
    matcher: RegexMatcher,
    /// With the number of the next batch.
    walk: Mutex<(Walk<'a>, usize)>,
    found_bytes: AtomicUsize,
}

impl Files {
    pub fn grep(&self, json: &str) -> ToolResult {
        answer(self.try_grep(json))
    }

    fn try_grep(&self, json: &str) -> Attempt {
        let search = Search::parse(json)?;
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        let matcher = builder.build(&search.pattern).map_err(|error| {
            let complaint = error.to_string();
            let complaint = text::clip(&complaint, COMPLAINT_BYTES);
            ToolResult::failed(format!("Bad pattern: {complaint}\nPut \\ before a literal ( [ {{ * + or ?."))
        })?;
        let walk = Mutex::new((self.walk_path(search.path())?, 0));
        let job = Job { files: self, folder: self.folder(), matcher, walk, found_bytes: AtomicUsize::new(0) };
        Ok(job.run().into_result(self.room))
    }
}

impl Job<'_> {
    fn run(&self) -> Found {
        // A small search is over before a thread would have started.
        let mut batches = self.work(2);
        if batches.len() == 2 {
            thread::scope(|scope| {
                let spawn = |_| thread::Builder::new().spawn_scoped(scope, || self.work(usize::MAX)).ok();
                let helpers: Vec<_> = (1..*THREADS).filter_map(spawn).collect();
                batches.extend(self.work(usize::MAX));
                for helper in helpers {
                    batches.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                }
            });
        }
        batches.sort_unstable_by_key(|(number, _)| *number);
        batches.into_iter().fold(Found::default(), |mut all, (_, batch)| {
            all.lines.push_str(&batch.lines);
            all.unreadable.extend(batch.unreadable);
            all
        })
    }

    fn work(&self, most_batches: usize) -> Vec<(usize, Found)> {
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LINE_BYTES));
        let (mut searcher, matcher) = (builder.build(), self.matcher.clone());
        let mut batches = Vec::new();
        while batches.len() < most_batches && self.found_bytes.load(Ordering::Relaxed) <= self.files.room {
            let (entries, number) = {
                let (walk, next) = &mut *self.walk.lock().unwrap_or_else(PoisonError::into_inner);
                *next += 1;
                (walk.take(BATCH_FILES).collect::<Vec<_>>(), *next)
            };
            if entries.is_empty() {
                break;
            }
            let mut found = Found::default();
            for entry in entries {
                let unreadable = match entry {
                    Ok((place, FileType::RegularFile)) if found.lines.len() <= self.files.room => {
                        self.search(&mut searcher, &matcher, &place, &mut found.lines).err().map(|_| place)
                    }
                    other => other.err(),
                };
                found.unreadable.extend(unreadable.map(|place| shown(&place, &self.folder).into()));
            }
            self.found_bytes.fetch_add(found.lines.len(), Ordering::Relaxed);
            batches.push((number, found));
        }
        batches
    }

    fn search(
        &self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        place: &Place,
        lines: &mut String,
    ) -> io::Result<()> {
        let file = self.files.open(place, OFlags::RDONLY)?;
        open::plain_length(&file)?;
        let sink = sinks::Bytes(|number, line| {
            let _ = writeln!(lines, "{}:{number}:{}", shown(place, &self.folder), excerpt(matcher, line));
            Ok(lines.len() <= self.files.room)
        });
        searcher.search_file(matcher, &file, sink)
    }
}

/// A long line is shown around its first match, with the column at which `read` finds that part.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    if line.len() <= EXCERPT_BYTES {
        return String::from_utf8_lossy(line).into();
    }
    let start = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let before = String::from_utf8_lossy(&line[..start]).len();
    let line = String::from_utf8_lossy(line);
    let start = line.floor_char_boundary(before.saturating_sub(LEAD_BYTES));
    format!("{} [cut, from column={}]", text::head(&line[start..], EXCERPT_BYTES), start + 1)
}
