//! A script's text and its `meta`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use subcontract_core::{Context, Error, Result};

use crate::literal::{Mistake, Reader};

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    file: String,
    path: Option<PathBuf>,
    source: Arc<str>,
    meta: Meta,
    /// Where the `export` of `export const meta` starts.
    export: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    /// The file's name, where the script gives none.
    pub name: String,
    pub description: String,
    pub when_to_use: Option<String>,
    pub model: Option<String>,
    pub phases: Vec<Phase>,
    /// Words, each of which must be in the name of a tool.
    pub needs_tools: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "a phase such as {title: \"Review\"}")]
pub struct Phase {
    pub title: String,
    pub detail: Option<String>,
    pub model: Option<String>,
}

impl Script {
    /// Reads `meta` and runs nothing. Errors call the script `file`; `path` is where it lies, if anywhere.
    pub fn parse(file: impl Into<String>, path: Option<PathBuf>, source: impl AsRef<str>) -> Result<Self> {
        let (file, source) = (file.into(), source.as_ref());
        check_size(&file, source.len())?;
        let source = source.trim_start_matches('\u{feff}').into();
        let mut script = Self { file, path, source, meta: Meta::default(), export: None };
        if let Err(Mistake { offset, message }) = script.read_meta() {
            let before = &script.source[..offset];
            let column = before.len() - before.rfind('\n').map_or(0, |newline| newline + 1) + 1;
            return Err(Error::usage(format!(
                "{}: {message}",
                script.place(before.split('\n').count(), column)
            )));
        }
        if script.meta.name.trim().is_empty() {
            script.meta.name =
                Path::new(&script.file).file_stem().unwrap_or_default().to_string_lossy().into();
        }
        Ok(script)
    }

    /// Blocks. Errors call the script `file`.
    pub fn read(file: impl Into<String>, path: &Path) -> Result<Self> {
        let file = file.into();
        let cannot = || format!("cannot read {file}");
        // Opening a pipe would wait for its writer.
        if !path.metadata().or_usage(cannot)?.is_file() {
            return Err(Error::usage(format!("{file} is not a file")));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|open| open.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .or_usage(cannot)?;
        check_size(&file, bytes.len())?;
        let source =
            String::from_utf8(bytes).or_usage(cannot).map_err(|error| error.hint("save it as UTF-8"))?;
        if source.trim_start_matches('\u{feff}').trim().is_empty() {
            return Err(Error::usage(format!("{file} is empty")));
        }
        Self::parse(file, Some(path.to_owned()), source)
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// `agents/` beside the script's folder, as in a plugin, and beside the script.
    pub(crate) fn role_folders(&self) -> Vec<PathBuf> {
        // A path with `..` in it does not say what lies above it.
        let folder = self.path.as_ref().and_then(|path| path.parent()?.canonicalize().ok());
        let folders = folder.iter().flat_map(|folder| folder.parent().into_iter().chain([&**folder]));
        folders.map(|folder| folder.join("agents")).collect()
    }

    /// The source as the body of a function, with everything still in its line and column.
    pub(crate) fn body(&self) -> String {
        let mut body = self.source.to_string();
        if body.starts_with("#!") {
            body.replace_range(..2, "//");
        }
        if let Some(start) = self.export {
            body.replace_range(start..start + "export".len(), "      ");
        }
        body
    }

    /// `FILE:LINE:COLUMN`, from a column that counts bytes. A line past the end is the end.
    pub(crate) fn place(&self, line: usize, byte_column: usize) -> String {
        let (index, text) = self.source.lines().enumerate().take(line.max(1)).last().unwrap_or_default();
        let bytes = if index + 1 < line { text.len() } else { byte_column.saturating_sub(1) };
        let column = subcontract_core::text::head(text, bytes).chars().count() + 1;
        format!("{}:{}:{column}", self.file, index + 1)
    }

    fn read_meta(&mut self) -> Result<(), Mistake> {
        let mut reader = Reader::new(&self.source);
        let start = reader.offset();
        if !["export", "const", "meta", "="].iter().all(|token| reader.take(token)) {
            return Ok(());
        }
        let offset = reader.offset();
        self.meta = serde_json::from_value(reader.value()?)
            .map_err(|error| Mistake { offset, message: format!("`meta` has the wrong shape: {error}") })?;
        self.export = Some(start);
        Ok(())
    }
}

fn check_size(file: &str, bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::usage(format!("{file} is larger than 1 MiB")).hint("pass data with --args"));
    }
    Ok(())
}

impl Meta {
    pub(crate) fn check_tools(&self, tools: &[String]) -> Result<()> {
        // An MCP tool's name opens with its server's, which says nothing of what the tool does.
        let names: Vec<String> =
            tools.iter().map(|tool| tool.rsplit("__").next().unwrap_or(tool).to_lowercase()).collect();
        match self
            .needs_tools
            .iter()
            .find(|word| !names.iter().any(|name| name.contains(&word.to_lowercase())))
        {
            Some(word) => {
                Err(Error::usage(format!("{} needs a {word} tool, and the run has none", self.name))
                    .hint(format!("add an MCP server that has a tool with `{word}` in its name")))
            }
            None => Ok(()),
        }
    }
}
