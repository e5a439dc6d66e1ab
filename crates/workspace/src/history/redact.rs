//! Keeping committed secrets out of the history that an agent's git reads.
//!
//! Git cannot hide an object that it can reach. So a history that holds a secret is copied without
//! it, once a project, and the copy grows with the user's commits. Any other history is lent as it is.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use subcontract_core::Result;

use super::Private;
use crate::disk::{self, Cannot, Lock};
use crate::folder::{self, Folder, Name};
use crate::git::{self, Call};
use crate::repository::{self, Repository};

const PLACEHOLDER: &[u8] = b"# Withheld from agents: this file's name marks it as holding secrets.\n";

type Ids = BTreeSet<String>;

/// What is known of a history, so that only new commits are searched and copied.
#[derive(Default, Serialize, Deserialize)]
struct Searched {
    tips: Ids,
    /// The commits that only the user's stash, reflogs and further references name.
    #[serde(default)]
    aside: Ids,
    /// The contents of present secret files that the history has openly, as in an old `.env.example`.
    #[serde(default)]
    samples: Ids,
    secrets: Ids,
    is_copied: bool,
}

/// An object, and whether the name under which it was met is one that the agent may not read.
type Named = (String, bool);

pub fn histories(repository: &Repository) -> PathBuf {
    repository.folder.join("histories")
}

impl Private<'_> {
    /// The object folder to lend, for the references and the index that this repository now has.
    /// `present` are the checkout's secret files.
    pub(super) fn redact(&self, head: Option<&str>, present: &[Name]) -> Result<PathBuf> {
        let shallow = disk::read(&self.folder.join("shallow"))?;
        let key = format!("{:?}", (self.users.objects(), shallow, self.access.rules()));
        let place = histories(self.repository).join(repository::short_digest(key.as_bytes()));
        let (record, objects) = (place.join("searched"), place.join("objects"));
        let _lock = Lock::exclusive(&place.join("lock"))?;
        let old: Searched =
            disk::read(&record)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();

        let mut tips = words(&self.call().run(["for-each-ref", "--format=%(objectname)"])?);
        tips.extend(head.map(str::to_owned));
        let (mut reached, staged) = (self.reach(&tips, &old.tips)?, self.staged()?);
        // The agent's git has no name for these, but it can list all the objects that it is lent.
        let aside = &self.named_by_user()? - &tips;
        let mut unnamed = self.reach(&aside, &(&tips | &old.aside))?;
        let (present, mut samples) = (self.ids_of(present)?, old.samples.clone());
        let open = reached.iter().chain(&staged).filter(|(id, is_hidden)| !is_hidden && present.contains(id));
        samples.extend(open.map(|(id, _)| id.clone()));
        unnamed.extend(present.difference(&samples).map(|id| (id.clone(), true)));
        let suspects = reached.iter().chain(&staged).chain(&unnamed).filter(|(_, is_hidden)| *is_hidden);
        let is_filled_file = |kind: &str, size: &str| kind == "blob" && size != "0";
        let mut secrets = select(self.call(), suspects.map(|(id, _)| id), is_filled_file)?;
        secrets.extend(old.secrets.iter().cloned());
        // An `.env` that is a copy of `.env.example` gives nothing away, and both are one object.
        for (id, _) in staged.iter().filter(|(_, is_hidden)| !is_hidden) {
            secrets.remove(id);
        }

        let is_copied = old.is_copied || !secrets.is_empty();
        if is_copied {
            if !old.is_copied && !old.tips.is_empty() {
                reached = self.reach(&(&tips | &old.tips), &Ids::new())?;
            }
            old.secrets.difference(&secrets).try_for_each(|id| disk::remove(&loose(&objects, id)))?;
            let public = reached.iter().chain(&staged).map(|(id, _)| id).filter(|id| !secrets.contains(*id));
            self.copy_objects(public.cloned().collect(), &objects)?;
            self.stand_in_for(&secrets, &objects)?;
        }
        if (&tips, &aside, &samples, &secrets) != (&old.tips, &old.aside, &old.samples, &old.secrets) {
            let searched = serde_json::to_vec(&Searched { tips, aside, samples, secrets, is_copied })
                .expect("it is plain data");
            disk::replace_synced(&record, &searched)?;
        }
        Ok(if is_copied { objects } else { self.users.objects() })
    }

    fn named(&self, id: &str, name: &[u8]) -> Named {
        (id.to_owned(), self.access.hides(&folder::join(self.root, name)))
    }

    fn named_by_user(&self) -> Result<Ids> {
        let question = ["rev-list", "--no-walk", "--ignore-missing", "--all", "--reflog"];
        Ok(words(&self.repository.git.users(self.work_tree).run(question)?))
    }

    /// A file that was staged and unstaged, or in a stash that was dropped, has left an object with no name.
    fn ids_of(&self, names: &[Name]) -> Result<Ids> {
        let mut checkout = Folder::open(&self.repository.project)?;
        let contents = names.iter().filter_map(|name| checkout.read(name).ok().flatten());
        let id = |bytes: &[u8]| self.call().feed(["hash-object", "--no-filters", "--stdin"], bytes);
        contents.map(|(_, bytes)| id(&bytes).map(|id| git::line(&id))).collect()
    }

    /// The objects that `tips` lead to and `known` do not.
    fn reach(&self, tips: &Ids, known: &Ids) -> Result<Vec<Named>> {
        if tips.is_subset(known) {
            return Ok(Vec::new());
        }
        let range = lines(tips.iter().cloned().chain(known.iter().map(|id| format!("^{id}"))));
        let question = ["rev-list", "--objects", "--ignore-missing", "--missing=allow-any", "--stdin"];
        let listed = folder::text(&self.call().feed(question, &range)?);
        let objects = listed.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
        Ok(objects.map(|(id, name)| self.named(id, name.as_bytes())).collect())
    }

    fn staged(&self) -> Result<Vec<Named>> {
        let index = self.call().run(["ls-files", "-z", "--stage"])?;
        let entries = git::records(&index).filter_map(git::words_and_name);
        Ok(entries.map(|([_, id, _], name)| self.named(id, name)).collect())
    }

    fn copy_objects(&self, wanted: Ids, objects: &Path) -> Result<()> {
        disk::make_folder(&objects.join("pack"))?;
        let copied = select(self.call().variable("GIT_OBJECT_DIRECTORY", objects), &wanted, |_, _| true)?;
        // A partial clone lacks some, and an index names its submodules' commits.
        let lacking = select(self.call(), wanted.difference(&copied), |_, _| true)?;
        if !lacking.is_empty() {
            let packs = objects.join("pack/pack");
            let arguments = ["pack-objects", "--quiet", "--window=0", "--delta-base-offset"].map(Path::new);
            self.call().feed(arguments.into_iter().chain([&*packs]), &lines(lacking))?;
        }
        Ok(())
    }

    /// `git commit` wants an object under each id, and `git show` one whose hash is right. So each
    /// secret gets both a copy of the placeholder and a replacement.
    fn stand_in_for(&self, secrets: &Ids, objects: &Path) -> Result<()> {
        let call = self.call().variable("GIT_OBJECT_DIRECTORY", objects);
        let placeholder = git::line(&call.feed(["hash-object", "-w", "--stdin"], PLACEHOLDER)?);
        for id in secrets {
            let file = loose(objects, id);
            if !file.exists() {
                disk::make_folder(disk::folder_of(&file))?;
                fs::copy(loose(objects, &placeholder), &file).cannot("write", &file)?;
            }
        }
        let references = self.folder.join("packed-refs");
        let replacements = lines(secrets.iter().map(|id| format!("{placeholder} refs/replace/{id}")));
        disk::replace(&references, &[disk::read(&references)?.unwrap_or_default(), replacements].concat())
    }
}

fn loose(objects: &Path, id: &str) -> PathBuf {
    objects.join(&id[..2]).join(&id[2..])
}

fn lines(items: impl IntoIterator<Item: AsRef<str>>) -> Vec<u8> {
    items.into_iter().flat_map(|item| [item.as_ref().as_bytes(), b"\n"].concat()).collect()
}

fn words(output: &[u8]) -> Ids {
    folder::text(output).split_whitespace().map(str::to_owned).collect()
}

/// Those of `ids` that the repository has, and whose type and size pass.
fn select<'a>(
    call: Call,
    ids: impl IntoIterator<Item = &'a String>,
    passes: impl Fn(&str, &str) -> bool,
) -> Result<Ids> {
    let asked = lines(ids);
    if asked.is_empty() {
        return Ok(Ids::new());
    }
    let answers = call.feed(["cat-file", "--batch-check", "--buffer"], &asked)?;
    let found = answers.split(|&byte| byte == b'\n').filter_map(git::words);
    Ok(found.filter(|[_, kind, size]| passes(kind, size)).map(|[id, ..]| id.to_owned()).collect())
}
