//! A scratch folder, worked in as its user would.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};

use super::Invocation;
use super::invocation::Account;

#[derive(Clone)]
pub struct Folder {
    /// Canonical.
    pub path: PathBuf,
    pub(super) account: Account,
}

impl Folder {
    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.join(path)
    }

    /// A folder within this one, made if need be.
    #[track_caller]
    pub fn folder(&self, path: impl AsRef<Path>) -> Self {
        let path = self.join(path);
        let missing = Vec::from_iter(path.ancestors().take_while(|folder| !folder.exists()));
        for folder in missing.into_iter().rev() {
            expect(folder, fs::create_dir_all(folder).and_then(|()| self.hand_over(folder)));
        }
        Self { path, account: self.account.clone() }
    }

    /// Makes the folders above the file too.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.join(path);
        self.folder(path.parent().unwrap_or(&self.path));
        expect(&path, fs::write(&path, content).and_then(|()| self.hand_over(&path)));
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.join(path);
        expect(&path, fs::read_to_string(&path))
    }

    #[track_caller]
    pub fn read_bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = self.join(path);
        expect(&path, fs::read(&path))
    }

    /// A link counts, wherever it leads.
    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.join(path).symlink_metadata().is_ok()
    }

    /// The files at any depth that hold these bytes. Links are not followed.
    pub fn files_with(&self, bytes: impl AsRef<[u8]>) -> Vec<PathBuf> {
        let bytes = bytes.as_ref();
        let (mut found, mut folders) = (Vec::new(), vec![self.path.clone()]);
        let holds = |content: Vec<u8>| content.windows(bytes.len()).any(|window| window == bytes);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    Ok(kind) if kind.is_file() && fs::read(entry.path()).is_ok_and(holds) => {
                        found.push(entry.path())
                    }
                    _ => {}
                }
            }
        }
        found
    }

    /// Any program, here, with the runner's variables and user.
    pub fn program(
        &self,
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Invocation {
        Invocation::new(&self.account, &self.path, program, arguments)
    }

    /// Must succeed. Gives stdout without its last line end.
    #[track_caller]
    pub fn git(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
        self.program("git", arguments).run().success().stdout.trim_end_matches('\n').to_owned()
    }

    /// Commits everything, and gives the commit's id.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git(["add", "--all"]);
        self.git(["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(["rev-parse", "HEAD"])
    }

    fn hand_over(&self, path: &Path) -> io::Result<()> {
        self.account.user.map_or(Ok(()), |user| lchown(path, Some(user), Some(user)))
    }
}

#[track_caller]
fn expect<T>(path: &Path, result: io::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{}: {error}", path.display()),
    }
}
