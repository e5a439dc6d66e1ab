//! Real projects: their own tests run in a workspace, and see the agent's code.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use subcontract_testkit::{Answer, Cli, Gate, Output, json, skipped};

use super::desk::{Desk, assert_has, bash, tiers, write};

/// For an install or a build on a busy machine.
const PATIENCE: Duration = Duration::from_secs(600);

/// The folder that `.ci/setup/projects.sh` fills.
fn tools() -> Option<String> {
    let tools = std::env::var("SUBCONTRACT_PROJECT_TOOLS").ok();
    if tools.is_none() {
        skipped("SUBCONTRACT_PROJECT_TOOLS is not set; .ci/setup/projects.sh installs pnpm and pytest");
    }
    tools
}

fn with_programs(desk: Desk, folder: &Path) -> Desk {
    let path = format!("{}:{}", folder.display(), desk.user("echo $PATH"));
    desk.with(|cli| cli.variable("PATH", path))
}

#[track_caller]
fn user(desk: &Desk, script: &str) -> Output {
    desk.project().program("sh", ["-ec", script]).timeout(PATIENCE).run().success()
}

#[track_caller]
fn run(desk: &Desk, terms: &[&str], answers: impl IntoIterator<Item = Answer>) -> Output {
    let ran = desk.will(answers).command(desk.arguments("run", terms)).timeout(PATIENCE).run().success();
    desk.assert_last_call_passed();
    ran
}

fn library(value: u8) -> String {
    format!("#[test]\nfn value() {{ println!(\"value {{}}\", helper::same({value})) }}\n")
}

#[test]
fn cargo_tests_the_agents_code_on_built_dependencies_also_after_the_user_builds() {
    const TEST: &str = "cargo test --offline --lib -- --nocapture 2>&1";
    let mut desk = with_programs(Desk::new(), Path::new(env!("CARGO")).parent().unwrap());
    let helper = desk.cli.scratch.folder("helper");
    helper.write("Cargo.toml", "[package]\nname = 'helper'\nedition = '2021'");
    helper.write("src/lib.rs", "pub fn same(value: u8) -> u8 { value }");
    let helper = helper.path.to_str().unwrap();
    let manifest =
        format!("[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nhelper.path = '{helper}'");
    desk.project()
        .write("Cargo.toml", manifest)
        .write(".gitignore", "/target")
        .write("src/lib.rs", library(1));
    user(&desk, TEST).stdout_has("value 1");
    desk.project().commit("App");
    for (tier, value) in tiers().into_iter().zip(2..) {
        desk = desk.in_tier(tier);
        let gate = Gate::new();
        let edit = bash(format!("cat > src/lib.rs <<'END'\n{}END", library(value)));
        let cli = desk.will([edit, bash(TEST).held(&gate)]);
        let running = cli.command(desk.arguments("run", &["--allow-read", helper])).timeout(PATIENCE).start();
        gate.wait_for(1);
        desk.project().write("src/lib.rs", library(value + 10));
        user(&desk, TEST);
        gate.open();
        running.wait().success().json_has("/changes", json!(["src/lib.rs"])).json_has("/kept", json!([]));
        assert_has(&desk.result(), &format!("value {value}\n"));
        assert!(!desk.result().contains("Compiling helper"), "{}", desk.result());
        user(&desk, TEST).stdout_has(&format!("value {}", value + 10)).lacks("Compiling");
    }
}

#[test]
fn cargo_fetches_a_new_dependency_and_the_users_cache_stays_as_it_is() {
    let mut desk = with_programs(Desk::new(), Path::new(env!("CARGO")).parent().unwrap())
        .with(|cli| cli.config("workspace.setup = 'cargo fetch'"));
    let sources = desk.cli.scratch.folder("sources");
    let [old, new] = ["old", "new"].map(|name| {
        let folder = sources.folder(name);
        folder.git(["init", "--quiet"]);
        folder
            .write("Cargo.toml", format!("package.name = '{name}'"))
            .write("src/lib.rs", "")
            .commit("Start");
        format!("{name}.git = 'file://{}'", folder.path.display())
    });
    desk.project()
        .write("Cargo.toml", format!("package.name = 'app'\n[dependencies]\n{old}\n"))
        .write("src/lib.rs", "");
    user(&desk, "cargo fetch; rm -rf ../sources/old");
    let cache = user(&desk, "ls -R ~/.cargo/git").stdout;
    for tier in tiers().into_iter().filter(|tier| *tier != "none") {
        desk = desk.in_tier(tier);
        let answers = [bash(format!("echo \"{new}\" >> Cargo.toml")), bash("cargo tree --offline")];
        run(&desk, &["--allow-read", sources.path.to_str().unwrap()], answers)
            .json_has("/changes", json!(["Cargo.lock", "Cargo.toml"]));
        assert_has(&desk.result(), "new v0.0.0");
        assert_has(&desk.result(), "old v0.0.0");
        assert_eq!(user(&desk, "ls -R ~/.cargo/git").stdout, cache);
    }
}

#[test]
fn pytest_imports_the_agents_code_through_an_editable_install() {
    let Some(tools) = tools() else { return };
    let mut desk = Desk::new().with(Cli::unprivileged);
    desk.project()
        .write(
            "pyproject.toml",
            "[project]\nname = 'app'\nversion = '1'\n[build-system]\nrequires = ['setuptools']",
        )
        .write("src/app/__init__.py", "VALUE = 1\n")
        .write("tests/test_app.py", "import app\ndef test_value():\n    print('value', app.VALUE)\n")
        .write(".gitignore", ".venv\n*.egg-info\n__pycache__\n")
        .commit("App");
    user(&desk, &format!(
        "python3 -m venv .venv
         .venv/bin/pip install -q --disable-pip-version-check --no-compile --no-index --find-links {tools}/wheels pytest -e ."
    ));
    for tier in tiers() {
        desk = desk.in_tier(tier);
        let test =
            ". .venv/bin/activate && pytest -qs && python -c 'import app; print(\"again\", app.VALUE)'";
        run(&desk, &[], [bash("echo 'VALUE = 2' > src/app/__init__.py"), bash(test)])
            .json_has("/changes", json!(["src/app/__init__.py"]))
            .json_has("/kept", json!([]));
        assert_has(&desk.result(), "value 2");
        assert_has(&desk.result(), "again 2");
    }
    user(&desk, ".venv/bin/pytest -qs").stdout_has("value 1");
}

/// Answers every request on loopback with `body`, and gives its port.
fn serve(body: Vec<u8>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let head =
                format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat()).ok();
        }
    });
    port
}

/// The address of a package that exports its own name.
fn publish(desk: &Desk, name: &str) -> String {
    let folder = desk.cli.scratch.folder(name);
    folder.write("package/package.json", json!({"name": name, "version": "1.0.0"}).to_string());
    folder.write("package/index.js", format!("module.exports = '{name}'"));
    folder.program("tar", ["czf", "package.tgz", "package"]).run().success();
    format!("http://127.0.0.1:{}/{name}.tgz", serve(folder.read_bytes("package.tgz")))
}

const SERVER_TEST: &str = "
    const server = require('http').createServer((_, reply) => reply.end(`${require('first')} ${require('value')}`));
    server.listen(0, '127.0.0.1', async () => {
        console.log(await (await fetch(`http://127.0.0.1:${server.address().port}`)).text());
        process.exit();
    });";

#[test]
fn a_pnpm_monorepo_listens_on_loopback_adds_a_dependency_and_reaches_a_service() {
    let Some(tools) = tools() else { return };
    let mut desk =
        with_programs(Desk::new().with(Cli::unprivileged), &Path::new(&tools).join("node_modules/.bin"));
    let (first, second, service) =
        (publish(&desk, "first"), publish(&desk, "second"), serve(b"rows".to_vec()));
    let mut manifest = json!({
        "name": "server", "scripts": {"test": "node test.js"}, "dependencies": {"value": "workspace:*", "first": first},
    });
    desk.project()
        .write("package.json", "{}")
        .write("pnpm-workspace.yaml", "packages: ['packages/*']")
        .write(".npmrc", format!("update-notifier=false\nregistry=http://127.0.0.1:{service}/"))
        .write(".gitignore", "node_modules")
        .write("packages/value/package.json", r#"{"name": "value"}"#)
        .write("packages/value/index.js", "module.exports = 1")
        .write("packages/server/package.json", manifest.to_string())
        .write("packages/server/test.js", SERVER_TEST);
    user(&desk, "pnpm install; git add .; git commit -qm App");
    for tier in tiers() {
        desk = desk.in_tier(tier);
        // Only mounts give an agent a loopback of its own.
        let terms = ["--allow-read", &tools, "--network"];
        let terms = &terms[..if tier == "mounts" { 2 } else { 3 }];
        run(&desk, terms, [bash("echo 'module.exports = 2' > packages/value/index.js; pnpm -r test")])
            .json_has("/changes", json!(["packages/value/index.js"]));
        assert_has(&desk.result(), "first 2");
    }

    let settings =
        format!("workspace = {{ setup = 'pnpm install', host_ports = [{service}], env = ['SERVICE'] }}");
    desk = desk.with(|cli| cli.config(&settings).variable("SERVICE", format!("http://127.0.0.1:{service}")));
    manifest["dependencies"]["second"] = second.into();
    let query =
        "fetch(process.env.SERVICE).then(it => it.text()).then(rows => console.log(require('second'), rows))";
    // Without a sandbox the caches are the user's own, so that tier comes last.
    for tier in tiers() {
        desk = desk.in_tier(tier);
        assert_eq!(desk.cli.home.files_with("module.exports = 'second'").len(), 0);
        let add = bash(format!("echo '{manifest}' > packages/server/package.json"));
        run(
            &desk,
            &["--allow-read", &tools],
            [add, write("packages/server/query.js", query), bash("node packages/server/query.js")],
        )
        .json_has(
            "/changes",
            json!(["packages/server/package.json", "packages/server/query.js", "pnpm-lock.yaml"]),
        )
        .json_has("/kept", json!([]));
        assert_eq!(desk.result(), "second rows");
        assert!(!desk.project().has("packages/server/node_modules/second"));
    }
    user(&desk, "pnpm -r test").stdout_has("first 1");
}
