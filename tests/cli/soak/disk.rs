//! A small disk of the test's own, which holds the project, the state folder and the temp folder.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use rustix::fs::statvfs;

/// Set in the process that has the disk, to the temp folder that outlasts it.
const OUTER_TEMP: &str = "SUBCONTRACT_SOAK_OUTER_TEMP";

pub fn is_small() -> bool {
    env::var_os(OUTER_TEMP).is_some()
}

pub fn lasting_temp_folder() -> PathBuf {
    env::var_os(OUTER_TEMP).map_or_else(env::temp_dir, PathBuf::from)
}

/// Runs the calling test again, in namespaces in which it has the disk. False if they cannot be made.
pub fn rerun_on_small_disk() -> bool {
    let folder = tempfile::tempdir().unwrap();
    let on_disk = || {
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", r#"mount -t tmpfs -o size=64m small "$TMPDIR" && exec "$@""#, "sh"]);
        command.env("TMPDIR", folder.path()).env(OUTER_TEMP, env::temp_dir());
        command
    };
    if !on_disk().arg("true").output().is_ok_and(|output| output.status.success()) {
        return false;
    }
    let test = thread::current().name().unwrap().to_owned();
    let output =
        on_disk().arg(env::current_exe().unwrap()).args(["--exact", &test, "--nocapture"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    println!("{said}");
    true
}

/// The disk is full for as long as this lives.
pub struct Filler(PathBuf);

impl Filler {
    pub fn leaving(bytes: u64) -> Self {
        assert!(is_small(), "only the test's own disk may be filled");
        let (folder, path) = (env::temp_dir(), env::temp_dir().join("filler"));
        let disk = statvfs(&folder).unwrap();
        // Others write meanwhile, so it may be full sooner.
        fs::write(&path, vec![0; (disk.f_bavail * disk.f_frsize).saturating_sub(bytes) as usize]).ok();
        Self(path)
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}
