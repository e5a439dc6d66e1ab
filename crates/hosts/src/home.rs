//! A home folder for one agent's executor. It holds copies of the program's login and empty folders
//! for its state, and links to all else, so nothing that the program plants there runs later outside.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use subcontract_core::{Context, Environment, Executor, Result};
use subcontract_runtime::executor::{Launch, LoginTokens};

use crate::confine::executor_of;
use crate::tokens::Tokens;

const MAX_LOGIN_BYTES: u64 = 64 << 20;
const TOKEN_CHECKS: Duration = Duration::from_millis(500);
/// Variables with which users move a program's files, and the folder that each stands for.
const MOVED: [(&str, &str); 5] = [
    (".claude.json", "CLAUDE_CONFIG_DIR"),
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".codex", "CODEX_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share", "XDG_DATA_HOME"),
];

pub(crate) struct PrivateHome {
    pub path: PathBuf,
    logins: Mutex<Vec<Login>>,
    seen: LoginTokens,
}

struct Login {
    /// Below both homes.
    name: PathBuf,
    users: PathBuf,
    /// Holds the tokens that the two files last had in common. The program cannot reach it.
    agreed: PathBuf,
    has_tokens: bool,
}

impl PrivateHome {
    fn of(launch: &Launch) -> Self {
        let folder = launch.workspace.private_folder();
        let login = |(number, name): (usize, &String)| Login {
            name: name.into(),
            users: users_path(&launch.environment, Path::new(name)),
            agreed: folder.join(format!("login-{number}")),
            has_tokens: true,
        };
        Self {
            path: folder.join("home"),
            logins: Mutex::new(executor_of(launch).login.iter().enumerate().map(login).collect()),
            seen: launch.tokens.clone(),
        }
    }

    /// A crash may have kept a refreshed token from the user, and has left the copies.
    pub fn recover(launch: &Launch) -> Result<()> {
        let home = Self::of(launch);
        home.logins().retain(|login| login.agreed.exists());
        home.close()
    }

    pub fn prepare(launch: &Launch) -> Result<Arc<Self>> {
        let (home, executor) = (Self::of(launch), executor_of(launch));
        fs::create_dir_all(&home.path).or_system(|| format!("cannot make {}", home.path.display()))?;
        home.furnish(&launch.environment, executor)
            .or_system(|| format!("cannot give {} a home folder", executor.name))?;
        let home = Arc::new(home);
        let shared = Arc::downgrade(&home);
        // The program may refresh at any time, also while the driver waits for a person.
        tokio::spawn(async move {
            while shared.upgrade().map(|home| home.share_tokens().ok()).is_some() {
                tokio::time::sleep(TOKEN_CHECKS).await;
            }
        });
        Ok(home)
    }

    fn furnish(&self, environment: &Environment, executor: &Executor) -> io::Result<()> {
        let own = Vec::from_iter(executor.state.iter().chain(&executor.login).map(Path::new));
        let above = own.iter().flat_map(|path| path.ancestors().skip(1)).chain([Path::new("")]);
        for shared in above.filter(|folder| !own.iter().any(|path| folder.starts_with(path))) {
            let folder = self.folder(shared)?;
            for entry in fs::read_dir(users_path(environment, shared)).into_iter().flatten().flatten() {
                if !own.iter().any(|path| path.starts_with(shared.join(entry.file_name()))) {
                    rustix::fs::symlinkat(entry.path(), &folder, entry.file_name()).ok();
                }
            }
        }
        executor.state.iter().try_for_each(|name| self.folder(Path::new(name)).map(drop))?;
        for login in self.logins().iter_mut() {
            let content = read(File::open(&login.users))?;
            let tokens = content.as_deref().map(Tokens::of).unwrap_or_default();
            login.has_tokens = !tokens.is_empty();
            self.seen.add(tokens.secrets());
            // First, since it is by this file that `recover` finds the copy.
            replace(&login.agreed, &tokens.to_bytes())?;
            self.put(&login.name, content.as_deref())?;
        }
        Ok(())
    }

    fn logins(&self) -> MutexGuard<'_, Vec<Login>> {
        self.logins.lock().expect("nothing panics under this lock")
    }

    /// A refresh voids the old token, so whichever side has a new one gives it to the other. Nothing
    /// but tokens ever goes to the user's files. This must come before the driver gets the program's
    /// words, which may show a token that it has only just refreshed.
    pub fn share_tokens(&self) -> Result<()> {
        self.logins().iter().filter(|login| login.has_tokens).try_for_each(|login| {
            self.share(login)
                .or_system(|| format!("cannot keep the login in {} current", login.users.display()))
        })
    }

    fn share(&self, login: &Login) -> io::Result<()> {
        let (Some(agreed), Ok(users_file)) = (read(File::open(&login.agreed))?, login.users.canonicalize())
        else {
            return Ok(());
        };
        // Other agents share the same file.
        let turn = File::open(users_file.parent().unwrap_or(&users_file))?;
        turn.lock()?;
        let mut users = read(File::open(&users_file))?.unwrap_or_default();
        let (agreed, theirs) = (Tokens::from_bytes(&agreed), Tokens::of(&users));
        let ours = self.get(&login.name).as_deref().map(Tokens::of).unwrap_or_default();
        self.seen.add(ours.secrets().chain(theirs.secrets()));
        if let Some(refreshed) = ours.changed_alone(&agreed, &theirs).put_into(&users) {
            replace(&users_file, &refreshed)?;
            users = refreshed;
        }
        let merged = Tokens::of(&users);
        if merged.is_empty() || merged == agreed {
            return Ok(());
        }
        if theirs != agreed {
            self.put(&login.name, Some(&users))?;
        }
        replace(&login.agreed, &merged.to_bytes())
    }

    /// Removes the copies of the login. The program's state stays, for its next start.
    pub fn close(&self) -> Result<()> {
        self.share_tokens()?;
        let remove = |login: Login| self.put(&login.name, None).and_then(|()| fs::remove_file(&login.agreed));
        let logins = std::mem::take(&mut *self.logins());
        logins.into_iter().try_for_each(remove).or_system(|| "cannot remove the copy of a login")
    }

    /// The program may have put a link anywhere in its home, so none is followed.
    fn folder(&self, name: &Path) -> io::Result<OwnedFd> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        name.iter().try_fold(rustix::fs::open(&self.path, flags, Mode::empty())?, |parent, part| {
            let open = || rustix::fs::openat(&parent, part, flags, Mode::empty());
            Ok(open().or_else(|_| {
                rustix::fs::unlinkat(&parent, part, AtFlags::empty()).ok();
                rustix::fs::mkdirat(&parent, part, Mode::RWXU).and_then(|()| open())
            })?)
        })
    }

    fn place<'a>(&self, name: &'a Path) -> io::Result<(OwnedFd, &'a std::ffi::OsStr)> {
        Ok((self.folder(name.parent().unwrap_or(Path::new("")))?, name.file_name().unwrap_or_default()))
    }

    fn get(&self, name: &Path) -> Option<Vec<u8>> {
        let (folder, name) = self.place(name).ok()?;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        read(Ok(rustix::fs::openat(folder, name, flags, Mode::empty()).ok()?.into())).ok()?
    }

    fn put(&self, name: &Path, content: Option<&[u8]>) -> io::Result<()> {
        let (folder, name) = self.place(name)?;
        match (rustix::fs::unlinkat(&folder, name, AtFlags::empty()), content) {
            (Ok(()) | Err(Errno::NOENT), Some(content)) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                File::from(rustix::fs::openat(&folder, name, flags, Mode::RUSR | Mode::WUSR)?)
                    .write_all(content)
            }
            (Ok(()) | Err(Errno::NOENT), None) => Ok(()),
            (Err(error), _) => Err(error.into()),
        }
    }
}

/// For a start that failed or was cut short.
impl Drop for PrivateHome {
    fn drop(&mut self) {
        self.close().ok();
    }
}

fn users_path(environment: &Environment, name: &Path) -> PathBuf {
    let moved = MOVED.iter().find_map(|(folder, variable)| {
        let (rest, to) = (name.strip_prefix(folder).ok()?, Path::new(environment.variable(variable)?));
        Some(to.join(if Path::new(folder).extension().is_some() { name } else { rest }))
    });
    moved.unwrap_or_else(|| environment.home.join(name))
}

/// `None` if there is no such file.
fn read(file: io::Result<File>) -> io::Result<Option<Vec<u8>>> {
    let mut content = Vec::new();
    match file {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file?.take(MAX_LOGIN_BYTES).read_to_end(&mut content).map(|_| Some(content)),
    }
}

/// All or nothing, and for the owner's eyes only.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}
