//! Writing objects through one `git fast-import`, which stores bytes as they are.

use std::io::{BufWriter, Write};
use std::process::{Child, ChildStdin};

use subcontract_core::{Error, Result};

use crate::git::{self, Call, EMAIL, NAME};

pub struct Import {
    child: Option<Child>,
    input: BufWriter<ChildStdin>,
    /// Writing fails only once git has ended, and then its status says why.
    is_broken: bool,
}

impl Import {
    pub fn start(call: Call) -> Result<Self> {
        let mut child = call.start(["fast-import", "--quiet", "--done", "--depth=0"])?;
        let input = BufWriter::with_capacity(1 << 16, child.stdin.take().expect("it is a pipe"));
        Ok(Self { child: Some(child), input, is_broken: false })
    }

    fn send(&mut self, bytes: &[u8]) {
        self.is_broken = self.is_broken || self.input.write_all(bytes).is_err();
    }

    fn send_with_name(&mut self, command: &str, name: &[u8]) {
        let mut line = format!("{command} \"").into_bytes();
        for &byte in name {
            match byte {
                b'\n' => line.extend(b"\\n"),
                b'"' | b'\\' => line.extend([b'\\', byte]),
                _ => line.push(byte),
            }
        }
        line.extend(b"\"\n");
        self.send(&line);
    }

    /// Starts a commit that holds `tree`. It has no time, so equal files give equal commits.
    pub fn commit(&mut self, branch: &str, parent: Option<&str>, tree: Option<&str>) {
        let head = format!("commit refs/heads/{branch}\nmark :1\ncommitter {NAME} <{EMAIL}> 0 +0000\n");
        self.send(head.as_bytes());
        self.send(b"data 9\nSnapshot\n");
        if let Some(parent) = parent {
            self.send(format!("from refs/heads/{parent}\n").as_bytes());
        }
        self.send(b"deleteall\n");
        if let Some(tree) = tree {
            self.send_with_name(&format!("M 040000 {tree}"), b"");
        }
    }

    pub fn write(&mut self, name: &[u8], mode: u32, bytes: &[u8]) {
        self.send_with_name(&format!("M {mode:o} inline"), name);
        self.send(format!("data {}\n", bytes.len()).as_bytes());
        self.send(bytes);
        self.send(b"\n");
    }

    /// Puts in a file that the repository already has.
    pub fn link(&mut self, name: &[u8], mode: u32, id: &str) {
        self.send_with_name(&format!("M {mode:o} {id}"), name);
    }

    pub fn delete(&mut self, name: &[u8]) {
        self.send_with_name("D", name);
    }

    /// Ends the import without moving `branch`, and returns the last commit and its tree.
    pub fn finish_detached(mut self, branch: &str) -> Result<(String, String)> {
        self.send(format!("\nget-mark :1\nls :1 \"\"\nreset refs/heads/{branch}\n").as_bytes());
        let output = git::line(&self.finish()?);
        match output.split_whitespace().collect::<Vec<_>>()[..] {
            [commit, _, "tree", tree, ..] => Ok((commit.to_owned(), tree.to_owned())),
            _ => Err(Error::system(format!("git fast-import answered `{output}`"))),
        }
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.send(b"\ndone\n");
        let _ = self.input.flush();
        git::finish(self.child.take().expect("only this ends it"), &[0])
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
