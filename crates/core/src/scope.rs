use std::fmt;
use std::path::{Component, Path};

use ignore::gitignore::{Gitignore, GitignoreBuilder, Glob};
use serde::{Deserialize, Serialize};

use crate::{Context, Error, Result};

/// The paths that an agent may change. Each ancestor that named a scope adds a layer of
/// gitignore patterns, and a path must match them all, so a scope can only narrow.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "Vec<Vec<String>>", into = "Vec<Vec<String>>")]
pub struct Scope(Vec<Layer>);

#[derive(Clone, Debug)]
struct Layer {
    globs: Vec<String>,
    /// The globs as the matcher was given them.
    patterns: Vec<String>,
    matcher: Gitignore,
}

impl Layer {
    /// An exclusion counts if it is the nearest match, on the file or a folder above it, or the last written.
    /// By the nearest alone, `*` would undo a later `!vendor/`.
    fn allows(&self, file: &Path) -> bool {
        let paths = file.ancestors().take_while(|path| !path.as_os_str().is_empty());
        let matches = paths.filter_map(|path| self.matcher.matched(path, path != file).inner().copied());
        let matches = Vec::from_iter(matches);
        let position = |glob: &&&Glob| self.patterns.iter().rposition(|pattern| pattern == glob.original());
        let deciding = [matches.first(), matches.iter().max_by_key(position)];
        deciding.iter().all(|glob| glob.is_some_and(|glob| !glob.is_whitelist()))
    }
}

impl Scope {
    /// No globs leave the scope as it is.
    pub fn narrowed(mut self, globs: &[String]) -> Result<Self> {
        if globs.is_empty() || self.0.iter().any(|layer| layer.globs == globs) {
            return Ok(self);
        }
        let mut builder = GitignoreBuilder::new("");
        let patterns = globs.iter().map(|glob| pattern(glob)).collect::<Result<Vec<_>>>()?;
        for (glob, pattern) in globs.iter().zip(&patterns) {
            builder.add_line(None, pattern).or_usage(|| format!("bad scope `{glob}`"))?;
        }
        let matcher = builder.build().or_usage(|| "bad scope")?;
        self.0.push(Layer { globs: globs.to_vec(), patterns, matcher });
        Ok(self)
    }

    pub fn is_whole_project(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has each of the other's layers. Globs are compared as written.
    pub fn lies_within(&self, other: &Self) -> bool {
        other.0.iter().all(|outer| self.0.iter().any(|layer| layer.globs == outer.globs))
    }

    /// `file` is relative to the project's root.
    pub fn allows(&self, file: &Path) -> bool {
        !file.has_root() && self.0.iter().all(|layer| layer.allows(file))
    }
}

/// Gitignore syntax reads `./src` and `.` as names that no file has; people mean the root.
fn pattern(glob: &str) -> Result<String> {
    let glob = glob.trim();
    let leaves = Path::new(glob).components().any(|part| part == Component::ParentDir);
    if glob.is_empty() || glob.starts_with('#') || leaves {
        return Err(Error::usage(format!("the scope `{glob}` can match no file"))
            .hint("give a path from the project's root, such as `src/` or `docs/*.md`"));
    }
    let (negation, path) = glob.split_at(usize::from(glob.starts_with('!')));
    Ok(match path.strip_prefix('.') {
        Some("" | "/") => format!("{negation}*"),
        Some(rest) if rest.starts_with('/') => format!("{negation}{rest}"),
        _ => glob.to_owned(),
    })
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(|layer| &layer.globs).eq(other.0.iter().map(|layer| &layer.globs))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_whole_project() {
            return formatter.write_str("the whole project");
        }
        let layers: Vec<_> = self.0.iter().rev().map(|layer| layer.globs.join(", ")).collect();
        formatter.write_str(&layers.join(" within "))
    }
}

impl TryFrom<Vec<Vec<String>>> for Scope {
    type Error = Error;

    fn try_from(layers: Vec<Vec<String>>) -> Result<Self> {
        layers.iter().try_fold(Self::default(), |scope, globs| scope.narrowed(globs))
    }
}

impl From<Scope> for Vec<Vec<String>> {
    fn from(scope: Scope) -> Self {
        scope.0.into_iter().map(|layer| layer.globs).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(layers: &[&[&str]]) -> Result<Scope> {
        let layers = layers.iter().map(|globs| globs.iter().map(|glob| glob.to_string()).collect());
        Scope::try_from(layers.collect::<Vec<Vec<String>>>())
    }

    #[test]
    fn a_path_must_match_every_layer() {
        let scope = scope(&[&["./src", "!src/secret.rs"], &["*.rs"]]).unwrap();
        assert!(scope.allows(Path::new("src/deep/lib.rs")));
        for outside in ["src/notes.md", "tests/a.rs", "src/secret.rs", "other/src/a.rs", "/src/a.rs"] {
            assert!(!scope.allows(Path::new(outside)), "{outside}");
        }
    }

    #[test]
    fn an_excluded_folder_stays_out_unless_a_later_pattern_names_a_part_of_it() {
        for wide in [".", "*.rs", "src", "src/**"] {
            let scope = scope(&[&[wide, "!src/made/", "src/made/ours/"]]).unwrap();
            let files = ["src/a.rs", "src/made/a.rs", "src/made/deep/a.rs", "src/made/ours/a.rs"];
            assert_eq!(files.map(|file| scope.allows(Path::new(file))), [true, false, false, true], "{wide}");
        }
        assert!(!scope(&[&["!*.md", "docs/"]]).unwrap().allows(Path::new("docs/a.md")));
    }

    #[test]
    fn a_dot_is_the_whole_project_and_a_scope_that_matches_nothing_is_refused() {
        assert!(scope(&[&["."]]).unwrap().allows(Path::new("a/b")));
        for glob in ["", "../x", "#x"] {
            assert!(scope(&[&[glob]]).is_err(), "{glob}");
        }
    }

    #[test]
    fn a_further_layer_never_allows_more_and_a_stored_scope_allows_the_same() {
        let globs = ["a", "a/", "/b", "*.rs", "!a/b", "!*.md", "**/b", "./a/*", ".", "!.", "[ab]/**"];
        let mut allowed = 0;
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut layer = || Vec::from_iter((0..3).map(|_| random.choice(globs).unwrap().to_owned()));
            let wide = Scope::default().narrowed(&layer()).unwrap();
            let narrow = wide.clone().narrowed(&layer()).unwrap();
            let stored: Scope = serde_json::from_value(serde_json::to_value(&narrow).unwrap()).unwrap();
            for path in ["a", "b", "a/b", "b/a/x.rs", "a/x.md", "c/b/y", "x.rs"].map(Path::new) {
                assert!(wide.allows(path) || !narrow.allows(path), "seed {seed}: {narrow} allows {path:?}");
                assert_eq!(stored.allows(path), narrow.allows(path), "seed {seed}");
                allowed += u32::from(narrow.allows(path));
            }
        }
        assert!(allowed > 100);
    }
}
