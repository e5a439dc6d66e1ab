use std::fmt;
use std::io::Write;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

pub const FILE: u32 = 0o100644;
pub const EXECUTABLE: u32 = 0o100755;
pub const LINK: u32 = 0o120000;

/// A file as a snapshot has it: git's mode, and git's id of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Blob {
    pub mode: u32,
    id: [u8; 40],
}

impl Blob {
    pub fn of(mode: u32, bytes: &[u8]) -> Self {
        let hash = Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize();
        let mut id = [0; 40];
        write!(&mut id[..], "{hash:x}").expect("a SHA-1 has 40 digits");
        Self { mode, id }
    }

    /// From git's own words. `None` also for mode 0, which stands for no file.
    pub fn parse(mode: &str, id: &str) -> Option<Self> {
        let mode =
            u32::from_str_radix(mode, 8).ok().filter(|mode| [FILE, EXECUTABLE, LINK].contains(mode))?;
        Some(Self { mode, id: id.as_bytes().try_into().ok()? })
    }

    pub fn id(&self) -> &str {
        str::from_utf8(&self.id).expect("an id is text")
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:o} {}", self.mode, self.id())
    }
}

impl From<Blob> for String {
    fn from(blob: Blob) -> Self {
        blob.to_string()
    }
}

impl TryFrom<String> for Blob {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.split_once(' ').and_then(|(mode, id)| Self::parse(mode, id)).ok_or("not a mode and an id")
    }
}
