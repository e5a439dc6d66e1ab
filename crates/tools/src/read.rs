//! `read`: a page of a text file, an image, or a folder's entries.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::fs::FileType;
use serde::Deserialize;
use subcontract_core::{ToolResult, text};

use crate::files::{Attempt, Files, answer};
use crate::place::Place;
use crate::{arguments, image, open};

const DEFAULT_LINES: usize = 2000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[serde(alias = "file_path")]
    path: String,
    /// The first line, counted from 1.
    offset: Option<usize>,
    limit: Option<usize>,
    /// Bytes of the first line to pass over.
    column: Option<usize>,
}

impl Files {
    pub fn read(&self, json: &str) -> ToolResult {
        answer(self.try_read(json))
    }

    fn try_read(&self, json: &str) -> Attempt {
        let wanted: Arguments = arguments(json)?;
        let (place, file) = self.open_readable(&wanted.path)?;
        self.show(&place, &file, &wanted).map_err(|cause| self.cannot("read", &place, cause))
    }

    fn show(&self, place: &Place, file: &File, wanted: &Arguments) -> io::Result<ToolResult> {
        if file.metadata()?.is_dir() {
            return page(self.listing(place)?.as_bytes(), wanted, self.room).map(ToolResult::ok);
        }
        let length = open::plain_length(file)?;
        let mut start = [0; 12];
        file.read_at(&mut start, 0)?;
        if image::media_type(&start).is_some() {
            return self.image(file);
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
        let mut lines = BufReader::new(decoder.build(file));
        if lines.fill_buf()?.contains(&0) {
            return Err(io::Error::other(format!("it is a binary file of {length} bytes")));
        }
        page(lines, wanted, self.room).map(ToolResult::ok)
    }

    fn listing(&self, folder: &Place) -> io::Result<String> {
        let lines = self.entries(folder)?.into_iter().map(|(place, kind)| {
            let name = place.name.file_name().unwrap_or_default().to_string_lossy();
            format!("{name}{}\n", if kind == FileType::Directory { "/" } else { "" })
        });
        Ok(lines.collect())
    }

    fn image(&self, file: &File) -> io::Result<ToolResult> {
        if self.contract.model.images == Some(false) {
            return Err(io::Error::other("it is an image, and your model takes no images"));
        }
        let (image, about) =
            image::checked(&open::content(file, image::MAX_BYTES)?).map_err(io::Error::other)?;
        Ok(ToolResult { images: vec![image], ..ToolResult::ok(about) })
    }
}

/// Numbered lines within `room`. No more than that is ever held, however long a line is.
fn page(mut lines: impl BufRead, wanted: &Arguments, room: usize) -> io::Result<String> {
    let first = wanted.offset.unwrap_or(1).max(1);
    let limit = wanted.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES);
    let mut passed = 0;
    while passed + 1 < first && lines.skip_until(b'\n')? > 0 {
        passed += 1;
    }
    if lines.fill_buf()?.is_empty() {
        return match passed {
            0 => Ok("[Empty.]".into()),
            _ => Err(io::Error::other(format!("offset {first} is past its last line, {passed}"))),
        };
    }
    // Models fill in optional arguments, and mean the start by both 0 and 1.
    let column = wanted.column.unwrap_or(1).max(1);
    let mut left = column - 1;
    while left > 0 {
        let ahead = lines.fill_buf()?;
        let step = ahead.len().min(left);
        if step == 0 || ahead[..step].contains(&b'\n') {
            return Err(io::Error::other(format!("column {column} is past the end of line {first}")));
        }
        lines.consume(step);
        left -= step;
    }

    let (mut page, mut bytes) = (String::new(), Vec::new());
    for number in first.. {
        bytes.clear();
        // The few bytes more keep a character that was cut in two out of what is shown.
        if (&mut lines).take(room.saturating_add(4) as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.lines().next().unwrap_or_default();
        let label_bytes = number.ilog10() as usize + "1\t\n".len();
        let fits = page.len() + label_bytes + line.len() <= room;
        if number > first && (!fits || number - first == limit) {
            let _ = write!(page, "[There is more: read on with offset={number}.]");
            break;
        }
        let part = text::head(line, room - label_bytes);
        let _ = writeln!(page, "{number}\t{part}");
        if !fits {
            let column = column + part.len();
            let _ = write!(page, "[The line is cut: read on with offset={number} column={column}.]");
            break;
        }
    }
    Ok(page)
}
