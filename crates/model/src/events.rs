//! Splits a body into the data of its server-sent events.
//!
//! Unlike a strict parser, this one passes over lines that it does not know, counts a last event
//! that has no blank line after it, and tells how much it holds, so that this can be capped.

#[derive(Default)]
pub(crate) struct Events {
    buffer: Vec<u8>,
    /// Where the next line starts in `buffer`.
    start: usize,
    /// No line ends before this.
    searched: usize,
    /// The last line ended in a CR, so an LF that follows at once ends no further one.
    is_after_return: bool,
    data: Vec<u8>,
}

impl Events {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.start);
        self.searched -= self.start;
        self.start = 0;
        self.buffer.extend_from_slice(bytes);
    }

    /// Ends whatever line and event are open.
    pub(crate) fn close(&mut self) {
        self.push(b"\r\r");
    }

    /// The bytes of the event that is not whole yet.
    pub(crate) fn held(&self) -> usize {
        self.data.len() + self.buffer.len() - self.start
    }
}

impl Iterator for Events {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.searched..]) {
            let line = &self.buffer[self.start..self.searched + found];
            self.start = self.searched + found + 1;
            self.searched = self.start;
            let is_return = self.buffer[self.start - 1] == b'\r';
            if std::mem::replace(&mut self.is_after_return, is_return) && !is_return && line.is_empty() {
                continue;
            }
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data);
                self.data.push(b'\n');
            } else if line.is_empty() && !self.data.is_empty() {
                let data = String::from_utf8_lossy(self.data.trim_ascii()).into_owned();
                self.data.clear();
                return Some(data);
            }
        }
        self.searched = self.buffer.len();
        None
    }
}
