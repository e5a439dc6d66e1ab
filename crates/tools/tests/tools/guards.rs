use std::fs;
use std::os::unix::net::UnixListener;
use std::process::Command;

use subcontract_core::{Scope, Tool};

use crate::project::{Project, denied, fails, ok};

#[test]
fn no_path_leads_out_of_the_project() {
    let project = Project::with(&[("../other/a", "outside"), ("../project-two/a", "outside"), ("in/a", "")]);
    project.link("relative", "../other");
    project.link("absolute", project.outside.join("other"));
    project.link("file", "../other/a");
    project.link("dangling", "../other/new");
    let absolute = format!("{}/other/a", project.outside.display());
    let paths = "../other/a ../project-two/a in/../../other/a relative/a absolute/a absolute/../other/a file \
                 dangling missing/../file";
    for path in paths.split(' ').chain([absolute.as_str()]) {
        for result in [project.read(path), project.grep("o", path), project.write(path, "x")] {
            denied(result, "outside the project");
        }
    }
    denied(project.glob("../other/*"), "outside the project");
    assert!(ok(project.grep("outside", ".")).starts_with("[No matches."));
    assert_eq!(ok(project.glob("a")), "in/a\n");
    assert_eq!(project.bytes("../other/a"), b"outside");
    assert!(!project.outside.join("other/new").exists());
}

#[test]
fn links_that_stay_inside_work() {
    let project = Project::with(&[("deep/er/a", "inner"), ("deep/a", "upper")]);
    project.link("relative", "deep/er");
    project.link("absolute", project.root.join("deep/er/a"));
    project.link("../door", "project");
    project.link("loop", "loop");
    for path in ["relative/a", "absolute", "../project/deep/er/a", "../door/absolute"] {
        assert_eq!(ok(project.read(path)), "1\tinner\n");
    }
    assert_eq!(ok(project.read("relative/../a")), "1\tupper\n");
    fails(project.read("loop"), "loop of links");
}

#[test]
fn a_folder_that_becomes_a_link_after_the_check_is_not_followed() {
    let project = Project::with(&[("in/a", "same"), ("../other/a", "same")]);
    let change = project.files().plan(Tool::Write, r#"{"path": "in/a", "content": "x"}"#).unwrap();
    fs::remove_dir_all(project.root.join("in")).unwrap();
    project.link("in", "../other");
    assert!(change.apply().failed);
    assert_eq!(project.bytes("../other/a"), b"same");
}

#[test]
fn pipes_and_sockets_hold_up_no_call() {
    let project = Project::with(&[("a", "word")]);
    assert!(Command::new("mkfifo").arg(project.root.join(".gitignore")).status().unwrap().success());
    let _listener = UnixListener::bind(project.root.join("socket")).unwrap();
    for result in
        [project.read(".gitignore"), project.grep("x", ".gitignore"), project.write(".gitignore", "")]
    {
        fails(result, "pipe or a device");
    }
    assert!(project.read("socket").failed);
    project.put(".git/HEAD", "");
    assert_eq!(ok(project.grep("word", ".")), "a:1:word\n");
}

#[test]
fn secrets_are_hidden_under_any_name_until_they_are_allowed() {
    let files = [(".env", "KEY"), ("keys/id_rsa", "KEY"), (".env.example", "KEY"), ("tool/.env/a.py", "KEY")];
    let mut project = Project::with(&files);
    project.link("notes", ".env");
    project.link(".env.local", ".env.example");
    for path in [".env", "keys/id_rsa", "notes", ".env.local", "keys/../.env/."] {
        for result in [project.read(path), project.grep("K", path), project.edit(path, "KEY", "x")] {
            denied(result, "secrets");
        }
    }
    assert_eq!(ok(project.grep("KEY", ".")), ".env.example:1:KEY\ntool/.env/a.py:1:KEY\n");
    assert_eq!(ok(project.glob("*")), ".env.example\nnotes\ntool/.env/a.py\n");
    assert_eq!(ok(project.read("keys")), "[Empty.]");
    assert_eq!(ok(project.read("tool/.env")), "1\ta.py\n");

    project.contract.authority.allow_read = vec![project.root.join("keys")];
    project.contract.authority.allow_write = vec![project.root.join(".env")];
    assert_eq!(ok(project.grep("KEY", "keys")), "keys/id_rsa:1:KEY\n");
    denied(project.write("keys/id_rsa", ""), "--allow-write");
    ok(project.edit(".env", "KEY", "x"));
}

#[test]
fn gits_configuration_is_hidden_and_its_other_files_are_not() {
    let hidden = [".git/config", ".git/modules/lib/config"];
    let project = Project::with(&[(hidden[0], "token"), (hidden[1], "token"), (".git/HEAD", "main")]);
    for path in hidden {
        denied(project.read(path), "secrets");
    }
    assert_eq!(ok(project.grep(".", ".git")), ".git/HEAD:1:main\n");
}

#[test]
fn the_state_and_config_folders_are_hidden_even_inside_the_project() {
    let mut project =
        Project::with(&[("state/store", "word"), ("config/config.toml", "word"), ("a", "word")]);
    project.link("../by-link", "project/state");
    project.environment.state_folder = project.outside.join("by-link");
    project.environment.config_folder = project.root.join("config");
    project.contract.authority.allow_write = vec![project.outside.clone()];
    for path in ["state/store", "config/config.toml"] {
        denied(project.read(path), "runtime's own");
        denied(project.write(path, ""), "runtime's own");
    }
    assert_eq!(ok(project.grep("word", "..")), "a:1:word\n");
    project.contract.authority.allow_read = vec![project.root.join("config")];
    ok(project.read("config/config.toml"));
}

#[test]
fn allowed_paths_outside_work_and_keep_their_secrets() {
    let mut project = Project::with(&[("../docs/a", "word"), ("../docs/.env", "word"), ("../b", "")]);
    project.link("../docs/up", "../b");
    project.contract.authority.allow_read = vec![project.outside.join("docs")];
    project.contract.authority.allow_write = vec![project.outside.join("out")];
    assert_eq!(ok(project.grep("word", "../docs")), format!("{}/docs/a:1:word\n", project.outside.display()));
    denied(project.read("../docs/.env"), "secrets");
    denied(project.read("../docs/up"), "outside");
    denied(project.write("../docs/a", ""), "--allow-write");

    let change = project.files().plan(Tool::Write, r#"{"path": "../out/a", "content": "x"}"#).unwrap();
    assert_eq!(project.outside.join("out/a"), change.intent().path);
    ok(change.apply());
    assert_eq!(ok(project.read("../out/a")), "1\tx\n");
}

#[test]
fn writes_keep_to_the_scope_and_out_of_git() {
    let mut project = Project::with(&[("src/a", ""), ("b", "kept"), (".git/config", "kept")]);
    project.link("src/to-b", "../b");
    project.link("src/to-git", "../.git");
    for path in [".git/config", ".GIT/hooks/a", "src/.git", "src/to-git/config"] {
        denied(project.write(path, ""), "git's own");
    }
    project.contract.authority.scope = Scope::default().narrowed(&["src/".into()]).unwrap();
    for path in ["b", "src/../b", "src/to-b"] {
        denied(project.write(path, ""), "outside your scope (src/)");
    }
    ok(project.write("src/new/a", ""));
    project.contract.authority.read_only = true;
    denied(project.write("src/a", ""), "read-only");
}

#[test]
fn in_a_workspace_the_checkout_is_never_written() {
    for name in ["project", "state/tree"] {
        let mut project = Project::with(&[("a", "user"), ("node_modules/b", "lent"), (".env", "KEY")]);
        project.enter_workspace(name);
        project.link("../state/tree/link", project.root.join("a"));
        let checkout = project.root.clone();
        for path in [checkout.join("a"), checkout.join("../project/a"), "link".into(), "a".into()] {
            ok(project.write(&path, &path.to_string_lossy()));
            assert_eq!(project.bytes("../state/tree/a"), path.to_string_lossy().as_bytes());
        }
        assert_eq!(project.bytes("a"), b"user");

        assert_eq!(ok(project.grep("lent", "node_modules")), "node_modules/b:1:lent\n");
        denied(project.write(checkout.join("node_modules/b"), ""), "borrowed");
        ok(project.write(project.outside.join("note"), "temp"));
        assert_eq!(project.bytes("../state/temp/note"), b"temp");

        project.contract.authority.allow_write = vec![checkout.join(".env")];
        assert_eq!(ok(project.read(".env")), "1\tKEY\n");
        denied(project.write(".env", ""), "borrowed");
    }
}
