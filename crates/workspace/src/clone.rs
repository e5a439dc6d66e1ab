//! Copying the user's ignored files, where they cannot be mounted.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use memchr::memmem;
use subcontract_core::Result;
use walkdir::WalkDir;

use crate::access::Loan;
use crate::disk::{self, Cannot, if_present};
use crate::folder::{self, Folder, path};

/// Launchers and path files are small; anything larger is a program.
const SCRIPT_LIMIT: u64 = 1 << 20;

/// Paths into the checkout become paths into the tree, or an editable install would run the user's code.
#[derive(Clone, Copy)]
pub struct Relocation<'a> {
    pub checkout: &'a Path,
    pub tree: &'a Path,
}

impl Relocation<'_> {
    /// Leaves alone a longer name that only starts with the checkout's.
    pub fn in_text(&self, text: &[u8]) -> Vec<u8> {
        let (old, new) = (folder::name_of(self.checkout), folder::name_of(self.tree));
        let is_of_a_name =
            |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte) || !byte.is_ascii();
        let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
        for start in memmem::find_iter(text, &old) {
            let end = start + old.len();
            if !text[..start].last().is_some_and(is_of_a_name) && !text.get(end).is_some_and(is_of_a_name) {
                result.extend(text[copied..start].iter().chain(&new));
                copied = end;
            }
        }
        result.extend(&text[copied..]);
        result
    }
}

/// Files that installers write absolute paths into.
fn may_name_the_checkout(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let folder = disk::folder_of(file);
    ["bin", ".bin", "site-packages"].iter().any(|it| folder.ends_with(it))
        || ["direct_url.json", "pyvenv.cfg", ".modules.yaml"].contains(&&name[..])
        || name.starts_with(".pnpm-workspace-state")
}

/// Copies a file or folder with its times. The file system shares the blocks where it can.
pub fn copy(from: &Path, to: &Path, relocation: Option<Relocation>) -> Result<()> {
    let is_cargo_profile = from.join(".fingerprint").exists();
    let is_wanted = |entry: &walkdir::DirEntry| {
        !(is_cargo_profile && entry.depth() == 1 && entry.file_name() == "incremental")
    };
    disk::make_folder(disk::folder_of(to))?;
    for entry in WalkDir::new(from).follow_root_links(false).into_iter().filter_entry(is_wanted) {
        // The user may be building meanwhile, so files come and go.
        let copied = entry.map_err(Into::into).and_then(|entry| {
            let inner = entry.path().strip_prefix(from).expect("the walk stays below its root");
            let target = if entry.depth() == 0 { to.to_owned() } else { to.join(inner) };
            copy_entry(&entry, &target, relocation)
        });
        if_present(copied).cannot("copy", from)?;
    }
    Ok(())
}

fn copy_entry(entry: &walkdir::DirEntry, to: &Path, relocation: Option<Relocation>) -> std::io::Result<()> {
    let (from, metadata) = (entry.path(), entry.metadata()?);
    if metadata.is_dir() {
        fs::create_dir_all(to)?;
    } else if metadata.is_symlink() {
        let target = folder::name_of(&from.read_link()?);
        symlink(path(&relocation.map_or(target.clone(), |relocation| relocation.in_text(&target))), to)?;
    } else if metadata.is_file() {
        match relocation.filter(|_| metadata.len() <= SCRIPT_LIMIT && may_name_the_checkout(from)) {
            Some(relocation) => {
                let bytes = fs::read(from)?;
                fs::write(to, if bytes.contains(&0) { bytes } else { relocation.in_text(&bytes) })?;
                fs::set_permissions(to, metadata.permissions())?;
            }
            None => drop(fs::copy(from, to)?),
        }
        File::open(to)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}

/// Puts a copy of `name` into a tree, whole or not at all. False if the tree has something else there.
pub fn into_tree(checkout: &Path, tree: &Path, name: &[u8], relocation: Option<Relocation>) -> Result<bool> {
    let mut files = Folder::open(tree)?;
    if files.status(name)?.is_some() && !files.remove_if_empty(name) {
        return Ok(false);
    }
    let stage = disk::folder_of(tree).join("cloning");
    disk::remove(&stage)?;
    copy(&checkout.join(path(name)), &stage.join("copy"), relocation)?;
    Ok(Folder::open(&stage)?.move_to(b"copy", &mut files, name).is_ok())
}

/// Single files are copied in every tier, and at once, since the file tools cannot borrow them.
/// Returns the loans that took effect.
pub fn lent_files(checkout: &Path, tree: &Path, loans: &[Loan]) -> Result<Vec<Loan>> {
    let (mut files, mut lent) = (Folder::open(tree)?, Vec::new());
    for loan in loans {
        let is_free = files.status(&loan.name)?.is_none();
        if is_free && (loan.is_folder() || into_tree(checkout, tree, &loan.name, None)?) {
            lent.push(loan.clone());
        }
    }
    Ok(lent)
}
