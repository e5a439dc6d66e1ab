//! Changing a file that belongs to another program.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use subcontract_core::{Context, Error, Result};

const MOST_BYTES: u64 = 256 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Change {
    pub path: PathBuf,
    /// What we put there, and nothing of the user's, which may hold keys. Null for a removal.
    pub entry: Value,
    /// `None` if the file is as it should be.
    text: Option<String>,
    deletes: bool,
}

impl Change {
    /// `edit` gets the text with no byte-order mark and with LF line ends, and the file keeps its own.
    /// A file that does not exist is empty.
    pub(super) fn plan(
        path: PathBuf,
        entry: Value,
        edit: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Self> {
        let whole = read(&path)?;
        let text = whole.trim_start_matches(BYTE_ORDER_MARK);
        let mark = &whole[..whole.len() - text.len()];
        let is_crlf = text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count();
        let old = if is_crlf { text.replace("\r\n", "\n") } else { text.to_owned() };
        let new = edit(&old).map_err(|error| {
            Error::usage(format!("{}: {}", path.display(), error.message))
                .hint("nothing was changed; correct the file, and run this again")
        })?;
        let text =
            (new != old).then(|| mark.to_owned() + &if is_crlf { new.replace('\n', "\r\n") } else { new });
        Ok(Self { path, entry, text, deletes: false })
    }

    /// For a file that is wholly ours, and goes when it would be emptied.
    pub(super) fn deleting(self, deletes: bool) -> Self {
        Self { deletes, ..self }
    }

    pub fn is_needed(&self) -> bool {
        self.text.is_some()
    }

    /// All or nothing. A link stays a link, and the file keeps its permissions.
    pub fn apply(&self) -> Result<()> {
        let Some(text) = &self.text else { return Ok(()) };
        let changed = if self.deletes { fs::remove_file(&self.path) } else { replace(&self.path, text) };
        changed.or_system(|| format!("cannot write {}", self.path.display()))
    }
}

fn read(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Ok(file) if !file.is_file() || file.len() > MOST_BYTES => Err(Error::usage(format!(
            "{}: it is not a file of at most {} MiB",
            cannot_read(),
            MOST_BYTES >> 20
        ))),
        _ => fs::read_to_string(path).or_usage(cannot_read),
    }
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = if path.is_symlink() { path.canonicalize()? } else { std::path::absolute(path)? };
    let folder = path.parent().expect("a file is in a folder");
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = fs::metadata(&path) {
        if old.permissions().readonly() {
            return Err(std::io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&path).map(drop).map_err(|error| error.error)
}
