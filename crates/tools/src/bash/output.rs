//! Keeps a command's output within bounds, in memory and on disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use subcontract_core::text::{head, tail};
use subcontract_sandbox::Shell;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// The most that one command's output takes on disk.
pub const LOG_LIMIT: usize = 8 << 20;
/// The pause between reads once a job has filled its log. It slows `yes &` down, and our process with it.
const FLOOD_PAUSE: Duration = Duration::from_millis(50);

/// A command's output, as it comes.
pub struct Stream {
    /// `None` once every process has closed it.
    pipe: Option<Receiver>,
    buffer: Vec<u8>,
}

impl Stream {
    pub fn new(pipe: Option<Receiver>) -> Self {
        Self { pipe, buffer: Vec::with_capacity(64 << 10) }
    }

    pub fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    /// Empty at the end. Cancel-safe.
    pub async fn next(&mut self) -> &[u8] {
        self.buffer.clear();
        if let Some(pipe) = &mut self.pipe
            && pipe.read_buf(&mut self.buffer).await.unwrap_or(0) == 0
        {
            self.pipe = None;
        }
        &self.buffer
    }

    /// Hands over what has been written so far, however much more is on its way.
    pub async fn catch_up(&mut self, mut take: impl FnMut(&[u8])) {
        let mut waiting =
            self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        while waiting > 0 && self.is_open() {
            let bytes = self.next().await;
            waiting = waiting.saturating_sub(bytes.len() as u64);
            take(bytes);
        }
    }
}

/// A file in the temp folder.
pub struct Log {
    /// As commands see it.
    pub path: PathBuf,
    file: File,
    size: usize,
    has_rolled: bool,
}

impl Log {
    /// Always a new file: commands write to this folder too, and could leave a symlink in wait.
    pub fn create(shell: &Shell) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        loop {
            let name = format!("bash-{}-{}.log", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
            match File::options().append(true).create_new(true).open(shell.real_temp().join(&name)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => {
                    return Ok(Self {
                        path: shell.temp().join(name),
                        file: file?,
                        size: 0,
                        has_rolled: false,
                    });
                }
            }
        }
    }

    /// Drops what is past the limit.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let bytes = &bytes[..bytes.len().min(LOG_LIMIT - self.size)];
        self.size += bytes.len();
        self.file.write_all(bytes)
    }

    /// Starts again at the limit, since a job's newest output matters most. A full disk must not stop the job.
    pub fn roll(&mut self, bytes: &[u8]) {
        if self.size + bytes.len() > LOG_LIMIT {
            (self.size, self.has_rolled) = (0, true);
            let _ = self.file.set_len(0).and_then(|()| self.append(b"[earlier output was dropped]\n"));
        }
        let _ = self.append(bytes);
    }

    /// Records a job until its output ends. Cancel-safe.
    pub async fn follow(&mut self, stream: &mut Stream) {
        while stream.is_open() {
            self.roll(stream.next().await);
            if self.has_rolled {
                tokio::time::sleep(FLOOD_PAUSE).await;
            }
        }
    }
}

/// Both ends of an output. A longer one goes to a log as well.
pub struct Capture<'a> {
    shell: &'a Shell,
    limit: usize,
    total: usize,
    start: Vec<u8>,
    end: Vec<u8>,
    log: Option<io::Result<Log>>,
}

impl<'a> Capture<'a> {
    pub fn new(shell: &'a Shell, limit: usize) -> Self {
        Self { shell, limit, total: 0, start: Vec::new(), end: Vec::new(), log: None }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        match &mut self.log {
            None => {
                self.start.extend(bytes);
                if self.total > self.limit {
                    self.spill();
                }
            }
            Some(log) => {
                if let Ok(open) = log
                    && let Err(error) = open.append(bytes)
                {
                    *log = Err(error);
                }
                self.end.extend(bytes);
                self.end.drain(..self.end.len().saturating_sub(self.limit));
            }
        }
    }

    fn spill(&mut self) {
        self.log = Some(Log::create(self.shell).and_then(|mut log| log.append(&self.start).map(|()| log)));
        self.end = self.start.clone();
    }

    pub fn into_text(mut self) -> String {
        // Bytes that are not text grow when they are replaced.
        if self.log.is_none() && String::from_utf8_lossy(&self.start).len() > self.limit {
            self.spill();
        }
        let (start, end) = (String::from_utf8_lossy(&self.start), String::from_utf8_lossy(&self.end));
        let rest = match &self.log {
            None => return start.into_owned(),
            Some(Ok(log)) if self.total <= LOG_LIMIT => format!("all of it is in {}", log.path.display()),
            Some(Ok(log)) => format!("the first {} MiB are in {}", LOG_LIMIT >> 20, log.path.display()),
            Some(Err(error)) => format!("it could not be saved: {error}"),
        };
        // The end gets more: that is where builds and tests sum up.
        let (start, end) = (head(&start, self.limit / 3), tail(&end, self.limit - self.limit / 3));
        format!("{start}\n[The middle of {} bytes of output is left out; {rest}]\n{end}", self.total)
    }
}
