//! What the repository says of itself.

mod layers;
mod reference;
mod stored;

use std::path::{Path, PathBuf};

fn in_repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
