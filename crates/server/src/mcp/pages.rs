//! Keeps the text that is being read in pages, so that it is not made anew for each.

use std::sync::Mutex;

use subcontract_core::{Id, Result, text};

use super::results::RESULT_BYTES;

#[derive(PartialEq)]
pub struct Source {
    pub tool: &'static str,
    pub agent: Id,
    /// Read before the text is made, so that a change meanwhile is never missed.
    pub revision: u64,
}

/// One text, until its last page has been read.
#[derive(Default)]
pub struct Pages(Mutex<Option<(Source, String)>>);

impl Pages {
    pub async fn page(
        &self,
        source: Source,
        offset: usize,
        make: impl Future<Output = Result<String>>,
    ) -> Result<String> {
        let whole = match self.replace(None) {
            Some((known, whole)) if known == source => whole,
            _ => make.await?,
        };
        let page = text::page(&whole, offset, RESULT_BYTES, &format!("`{}`", source.tool));
        if whole.len().saturating_sub(offset) > RESULT_BYTES {
            self.replace(Some((source, whole)));
        }
        Ok(page)
    }

    fn replace(&self, kept: Option<(Source, String)>) -> Option<(Source, String)> {
        std::mem::replace(&mut *self.0.lock().ok()?, kept)
    }
}
