//! What the repository says of itself.

mod examples;
mod layers;
mod limits;
mod reference;
mod saved_files;
mod stored;

use std::path::{Path, PathBuf};

fn in_repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
