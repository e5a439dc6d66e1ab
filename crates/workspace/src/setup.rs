//! `[workspace] setup`: installing what the tree's lock files and manifests ask for and the user's folders lack.

use std::path::Path;
use std::time::Duration;

use subcontract_core::{Error, Result, text};
use subcontract_sandbox::{Command, Exit, Shell};
use tokio::io::AsyncReadExt;

use crate::folder::{self, Folder, path};
use crate::repository::Repository;
use crate::tree::Tree;

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
const OUTPUT_LIMIT: usize = 2000;
/// Manifests count as lock files, since without the network an agent cannot bring those up to date.
const NAMES: &str = "
    go.sum npm-shrinkwrap.json Package.resolved pylock.toml
    Cargo.toml composer.json Gemfile go.mod package.json Package.swift pnpm-workspace.yaml pyproject.toml";

fn names_dependencies(name: &Path) -> bool {
    let name = name.file_name().unwrap_or_default().to_string_lossy();
    [".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json"]
        .iter()
        .any(|end| name.ends_with(end))
        || NAMES.split_whitespace().any(|known| known == name)
        || (name.starts_with("requirements") && name.ends_with(".txt"))
}

/// Names the lock files that differ from the user's, unless the command has run for just those.
pub fn due(tree: &Tree, repository: &Repository) -> Result<Option<String>> {
    // A stand-in has no dependencies to lend, whatever files name them.
    let mut differing = String::from(if repository.is_stand_in() { "all\n" } else { "" });
    let mut checkout = Folder::open(&repository.project)?;
    for (name, entry) in tree.copy.listing()?.files.iter().filter(|(name, _)| names_dependencies(path(name)))
    {
        if !checkout.holds(name, entry.blob)? {
            differing += &format!("{} {}\n", entry.blob, folder::text(name));
        }
    }
    Ok((differing != tree.layout.set_up_for.as_deref().unwrap_or_default()).then_some(differing))
}

/// The outer error means that it did not run to its end; the inner one, that it failed.
pub async fn run(shell: &Shell, script: &str) -> Result<Result<()>> {
    let command = Command { network: true, folder: Some(shell.tree().to_owned()), ..Command::script(script) };
    let failed = |why: String| Error::system(format!("the set-up command `{script}` {why}"));
    let mut process =
        shell.spawn(command).await.map_err(|error| failed(format!("did not start: {error}")))?;
    let mut pipe = process.stdout.take().expect("it is a pipe");
    let mut tail = Vec::new();
    let follow = async {
        let mut buffer = [0; 4096];
        loop {
            tokio::select! {
                biased;
                Ok(count @ 1..) = pipe.read(&mut buffer) => {
                    tail.extend(&buffer[..count]);
                    tail.drain(..tail.len().saturating_sub(2 * OUTPUT_LIMIT));
                }
                exit = process.wait() => break exit,
            }
        }
    };
    let why = match tokio::time::timeout(TIME_LIMIT, follow).await {
        Ok(exit) if exit.success() => return Ok(Ok(())),
        Ok(Exit::Lost) => return Err(failed("was cut off".into())),
        Ok(exit) => format!("failed ({exit})"),
        Err(_) => format!("took over {} minutes", TIME_LIMIT.as_secs() / 60),
    };
    Ok(Err(failed(format!("{why}: {}", text::tail(folder::text(&tail).trim(), OUTPUT_LIMIT)))))
}
