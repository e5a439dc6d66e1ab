use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use subcontract_sandbox::{Command, Policy, Shell, Tier, probe};

pub const CONFINED: &[Tier] = &[Tier::Mounts, Tier::Landlock];
pub const ALL: &[Tier] = &[Tier::Mounts, Tier::Landlock, Tier::None];
/// Turns a skip into a failure, on a machine that has every tier: a broken probe would otherwise pass.
const REQUIRE_ALL: &str = "SUBCONTRACT_REQUIRE_TIERS";
const NOBODY: u32 = 65534;
/// No sockets or signal rules: Ubuntu 24.04's.
const OLDER_LANDLOCK: u8 = 4;

/// This binary, by a path that works for a user who cannot enter the folder it is in.
pub fn helper() -> &'static Path {
    Path::new("/proc/self/exe")
}

/// Past the harness, which hides what a passing test prints.
pub fn skip(reason: &str) {
    assert!(std::env::var_os(REQUIRE_ALL).is_none(), "{reason}");
    std::io::stderr().write_all(format!("skipped: {}: {reason}\n", test_name()).as_bytes()).unwrap();
}

pub fn test_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}

/// This test again, in a process of its own.
pub fn this_test() -> std::process::Command {
    let mut command = std::process::Command::new(helper());
    command.args(["--exact", &test_name()]).env_clear().current_dir("/");
    command.envs(std::env::var_os(REQUIRE_ALL).map(|value| (REQUIRE_ALL, value)));
    command
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// Runs a test in each of the tiers, on this kernel and as on an older one; and, for root, again as nobody.
pub fn in_tiers(tiers: &[Tier], test: impl AsyncFn(Fixture)) {
    static PROVEN: [OnceLock<Option<String>>; 4] = [const { OnceLock::new() }; 4];
    for &tier in tiers {
        let lack = PROVEN[tier as usize].get_or_init(|| {
            let found = block_on(probe(helper(), Fixture::new(tier).folder.path(), tier));
            found.passed_over.into_iter().find(|(passed, _)| *passed == tier).map(|(_, reason)| reason)
        });
        if let Some(reason) = lack {
            skip(&format!("no {tier} tier: {reason}"));
            continue;
        }
        for limit in [None, Some(OLDER_LANDLOCK)].into_iter().take(if tier == Tier::None { 1 } else { 2 }) {
            println!("tier {tier}, Landlock limit {limit:?}");
            let mut fixture = Fixture::new(tier);
            fixture.policy.landlock_limit = limit;
            block_on(test(fixture));
        }
    }
    if rustix::process::geteuid().is_root() {
        let output =
            this_test().uid(NOBODY).gid(NOBODY).stderr(std::process::Stdio::inherit()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && said.contains("1 passed"), "as an unprivileged user: {said}");
    }
}

pub struct Fixture {
    pub tier: Tier,
    pub policy: Policy,
    folder: tempfile::TempDir,
}

impl Fixture {
    /// Not in /tmp, where mounts would hide everything and a guard could not fail.
    fn new(tier: Tier) -> Self {
        let folder = tempfile::tempdir_in("/var/tmp").unwrap();
        Self { tier, policy: Self::policy_in(folder.path()), folder }
    }

    pub fn policy_in(folder: &Path) -> Policy {
        for name in ["state/tree", "checkout", "outside"] {
            fs::create_dir_all(folder.join(name)).unwrap();
        }
        let variables = [("PATH", "/usr/bin:/bin"), ("HERE", folder.to_str().unwrap())];
        Policy {
            tree: folder.join("state/tree"),
            mount_at: Some(folder.join("checkout")),
            temp: folder.join("state/temp"),
            hidden: vec![folder.join("state")],
            variables: BTreeMap::from(variables.map(|(name, value)| (name.into(), value.into()))),
            ..Policy::default()
        }
    }

    /// Scripts find the same path as `$HERE/name`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub async fn start(&self) -> Shell {
        Shell::start(helper(), self.tier, self.policy.clone()).await.unwrap()
    }

    /// Whether the tier, as limited here, says that it lacks something.
    pub fn admits(&self, gap: &str) -> bool {
        self.tier.enforces().contains(gap)
            || (self.policy.landlock_limit.is_some() && self.tier == Tier::Landlock)
    }
}

/// What a script prints. It must succeed.
pub async fn run(shell: &Shell, script: &str) -> String {
    let output = shell.output(Command::script(script), b"").await.unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(output.exit.success(), "{script}: {}: {said}", output.exit);
    said
}

pub async fn succeeds(shell: &Shell, script: &str) -> bool {
    shell.output(Command::script(script), b"").await.unwrap().exit.success()
}
