//! Running git so that it runs nothing else.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use rustix::fs::Access;
use subcontract_core::{Context, Environment, Error, Result, text};

use crate::disk;

const OLDEST: (u32, u32) = (2, 38);
const INSTALL: &str = "install git 2.38 or newer";
pub const NAME: &str = "Subcontract";
pub const EMAIL: &str = "subcontract@localhost";

const EVERYWHERE: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=committed",
    "core.safecrlf=false",
    "gc.auto=0",
    "protocol.allow=never",
];
/// Our repositories store whatever a file system held, and are written often and read seldom.
const OWN: [&str; 6] = [
    "core.attributesFile=/dev/null",
    "core.compression=1",
    "core.protectHFS=false",
    "core.protectNTFS=false",
    "core.quotePath=false",
    "merge.directoryRenames=false",
];

pub struct Git {
    program: PathBuf,
    search_path: std::ffi::OsString,
    /// What the user's git needs to find the user's settings.
    user_variables: Vec<(String, String)>,
}

impl Git {
    /// Programs in `project` are passed over, since an agent may have written them.
    pub fn find(environment: &Environment, project: Option<&Path>) -> Result<Self> {
        let folders: Vec<_> = std::env::split_paths(environment.variable("PATH").unwrap_or("/usr/bin:/bin"))
            .filter(|folder| folder.is_absolute())
            .filter(|folder| project.is_none_or(|root| root.parent().is_none() || !folder.starts_with(root)))
            .collect();
        let program = folders
            .iter()
            .map(|folder| folder.join("git"))
            .find(|program| program.is_file() && rustix::fs::access(program, Access::EXEC_OK).is_ok())
            .ok_or_else(|| Error::usage("git is not on the PATH").hint(INSTALL))?;
        let passes = |name: &str| {
            ["XDG_CONFIG_HOME", "SUDO_UID", "EMAIL", "TZ", "DEVELOPER_DIR"].contains(&name)
                || ["GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_"]
                    .iter()
                    .any(|start| name.starts_with(start))
        };
        let mut user_variables: Vec<_> =
            environment.variables.clone().into_iter().filter(|(name, _)| passes(name)).collect();
        user_variables.push(("HOME".into(), environment.home.display().to_string()));
        let search_path = std::env::join_paths(folders).or_usage(|| "bad PATH")?;
        Ok(Self { program, search_path, user_variables })
    }

    pub fn version(&self) -> Result<String> {
        let line = self.call(Path::new("/")).line(["version"])?;
        let version = line.split(' ').nth(2).unwrap_or_default();
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST {
            return Err(Error::usage(format!("{line} is too old")).hint(INSTALL));
        }
        Ok(version.to_owned())
    }

    /// In a repository that we made, with none of the user's settings: no filter or driver is defined.
    pub fn own(&self, repository: &Path) -> Call {
        self.call(repository)
            .settings(OWN)
            .variable("GIT_DIR", repository)
            .variable("GIT_CONFIG_GLOBAL", "/dev/null")
            .variable("GIT_CONFIG_NOSYSTEM", "1")
            .variable("GIT_ATTR_NOSYSTEM", "1")
            // Otherwise glibc hands zlib's buffers back to the kernel after every object.
            .variable("MALLOC_TRIM_THRESHOLD_", "16777216")
    }

    /// In a work tree of the user's, with the user's settings.
    pub fn users(&self, work_tree: &Path) -> Call {
        let mut call = self.call(work_tree).variable("GIT_CEILING_DIRECTORIES", disk::folder_of(work_tree));
        call.command.envs(self.user_variables.iter().map(|(name, value)| (name, value)));
        call
    }

    fn call(&self, folder: &Path) -> Call {
        let mut command = Command::new(&self.program);
        // In a group of its own, Ctrl-C does not cut it off while the work is being paused.
        command.env_clear().process_group(0).arg("-C").arg(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Call { command }
            .settings(EVERYWHERE)
            .variable("PATH", &self.search_path)
            .variable("GIT_OPTIONAL_LOCKS", "0")
            .variable("GIT_NO_LAZY_FETCH", "1")
    }
}

/// Makes `folder` a repository, which takes no process.
pub fn initialise(folder: &Path, format: &str, is_bare: bool) -> Result<()> {
    for part in ["objects/info", "objects/pack", "refs/heads"] {
        disk::make_folder(&folder.join(part))?;
    }
    let config = match format {
        "sha1" => format!("[core]\n\trepositoryformatversion = 0\n\tbare = {is_bare}\n"),
        _ => format!(
            "[core]\n\trepositoryformatversion = 1\n\tbare = {is_bare}\n[extensions]\n\tobjectformat = {format}\n"
        ),
    };
    disk::replace(&folder.join("config"), config.as_bytes())?;
    disk::replace(&folder.join("HEAD"), b"ref: refs/heads/main\n")
}

/// The records of an output that was asked for with `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// Splits a record into its words and the name that follows the tab.
pub fn words_and_name<const N: usize>(record: &[u8]) -> Option<([&str; N], &[u8])> {
    let tab = record.iter().position(|&byte| byte == b'\t')?;
    Some((words(&record[..tab])?, &record[tab + 1..]))
}

pub fn words<const N: usize>(record: &[u8]) -> Option<[&str; N]> {
    let mut words = str::from_utf8(record).ok()?.split_ascii_whitespace();
    let found = std::array::from_fn(|_| words.next().unwrap_or_default());
    (!found.contains(&"")).then_some(found)
}

pub fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

fn failure(output: &Output) -> Error {
    let said = line(&output.stderr);
    Error::system(format!("git failed ({}): {}", output.status, text::clip(&said, 2000))).noting_full_disk()
}

pub struct Call {
    command: Command,
}

impl Call {
    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn settings(mut self, settings: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for setting in settings {
            self.command.arg("-c").arg(setting);
        }
        self
    }

    /// Lets it reach a remote as the user's git would, though with nobody to ask for a password.
    pub fn online(mut self, environment: &Environment) -> Self {
        // Credential helpers may read any variable. Git's others could point it at another repository.
        let passes = |name: &str| match name.strip_prefix("GIT_") {
            Some(rest) => ["SSH", "SSL_", "ASKPASS", "PROXY_"].iter().any(|start| rest.starts_with(start)),
            None => name != "PATH",
        };
        self.command.envs(environment.variables.iter().filter(|(name, _)| passes(name)));
        let protocols =
            ["file", "git", "http", "https", "ssh"].map(|name| format!("protocol.{name}.allow=always"));
        let stall = ["http.lowSpeedLimit=1", "http.lowSpeedTime=60"];
        self.settings(protocols).settings(stall).variable("GIT_TERMINAL_PROMPT", "0")
    }

    pub fn start(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Child> {
        self.command.args(arguments).spawn().or_system(|| "cannot start git")
    }

    pub fn run(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        finish(self.start(arguments)?, &[0])
    }

    pub fn line(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        self.run(arguments).map(|output| line(&output))
    }

    /// For commands that answer "no" with status 1. `None` if nothing was printed.
    pub fn ask(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Option<String>> {
        Ok(Some(line(&finish(self.start(arguments)?, &[0, 1])?)).filter(|answer| !answer.is_empty()))
    }

    pub fn feed(
        self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        self.stream(arguments, input, |reader| {
            reader.read_to_end(&mut output).map(drop).or_system(|| "cannot read from git")
        })?;
        Ok(output)
    }

    /// Hands over the bytes of each object in turn, with its place in `ids`.
    pub fn read_objects(self, ids: &[&str], mut each: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.stream(["cat-file", "--batch=%(objectsize)", "--buffer"], ids.join("\n").as_bytes(), |reader| {
            let (mut line, mut bytes) = (String::new(), Vec::new());
            (0..ids.len()).try_for_each(|place| {
                line.clear();
                reader.read_line(&mut line).or_system(|| "cannot read from git")?;
                let size: usize =
                    line.trim_end().parse().or_system(|| format!("git lacks {}", ids[place]))?;
                bytes.resize(size + 1, 0);
                reader.read_exact(&mut bytes).or_system(|| "cannot read from git")?;
                each(place, &bytes[..size])
            })
        })
    }

    fn stream(
        self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
        read: impl FnOnce(&mut dyn BufRead) -> Result<()>,
    ) -> Result<()> {
        let mut child = self.start(arguments)?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            scope.spawn(move || stdin.write_all(input));
            let finished = scope.spawn(|| finish(child, &[0]));
            let mut reader = BufReader::with_capacity(1 << 16, stdout);
            let read = read(&mut reader);
            let _ = io::copy(reader.by_ref(), &mut io::sink());
            finished.join().expect("waiting does not panic").and(read)
        })
    }
}

/// Waits for git, and returns what it printed.
pub fn finish(child: Child, good: &[i32]) -> Result<Vec<u8>> {
    finish_with_status(child, good).map(|(_, output)| output)
}

pub fn finish_with_status(child: Child, good: &[i32]) -> Result<(i32, Vec<u8>)> {
    let output = child.wait_with_output().or_system(|| "cannot wait for git")?;
    match output.status.code() {
        Some(code) if good.contains(&code) => Ok((code, output.stdout)),
        _ => Err(failure(&output)),
    }
}
