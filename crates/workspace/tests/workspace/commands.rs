//! What an agent's shell finds, in every tier.

use std::fs;

use subcontract_core::ErrorKind;
use subcontract_workspace::Tier;

use crate::fixture::{Agent, Fixture, contents, id, write};

#[tokio::test]
async fn git_shows_the_users_branches_and_work_and_the_agents_commits_last() {
    for fixture in Fixture::in_each_tier("echo k > tls.key").await {
        fixture.user(
            "git checkout -qb feature; echo staged > a; git add a; echo unstaged > b; echo n > new
             git config --global commit.gpgsign true; git remote add origin https://token@example.com/r",
        );
        let before = contents(&fixture.project);
        let agent = fixture.agent().await;
        let said =
            agent.run("git status -sb; git diff --name-only main; git remote; test ! -e tls.key").await;
        assert_eq!(said, "## feature\nM  a\n M b\n?? new\na\nb");
        agent.run("echo agent > c; git add -A; git commit -qm mine").await;
        let files = agent.capture().await;
        assert_eq!(fixture.changes(&agent.base, &files).await, ["c"]);
        assert_eq!(agent.workspace.close(true).await.unwrap(), [""; 0]);
        assert_eq!(
            agent.run("git log --format=%s; git status -s; echo broken > .git/index").await,
            "mine\nfirst"
        );
        assert_eq!(agent.capture().await, files);
        assert_eq!(contents(&fixture.project), before);
    }
}

#[tokio::test]
async fn git_shows_the_head_of_the_spawn_though_the_user_has_moved_on() {
    let fixture = Fixture::new("");
    let agent = fixture.agent().await;
    fixture.user("echo later > b; git commit -qam later");
    assert_eq!(agent.run("git status -sb; git log --format=%s").await, "## main\nfirst");
}

#[tokio::test]
async fn dependency_folders_are_copy_on_write_and_the_file_tools_see_the_same() {
    for fixture in Fixture::in_each_tier("printf 'node_modules/\\ndist/\\nbuild/\\n' > .gitignore").await {
        fixture.user("mkdir -p web/node_modules dist build/gen; echo user | tee web/node_modules/m dist/d build/gen/g build/o");
        let before = contents(&fixture.project);
        let include = vec!["dist/".into(), "build/gen".into()];
        let agent = fixture.agent_with(|contract| contract.workspace.include = include).await;
        assert_eq!(agent.workspace.writing().await.unwrap().borrowed.len(), 3);
        let said = agent.run("cat web/node_modules/m dist/d build/gen/g; ls build; echo agent | tee web/node_modules/m dist/new");
        assert_eq!(said.await, "user\nuser\nuser\ngen\nagent");
        assert_eq!(fs::read_to_string(agent.tree().await.join("web/node_modules/m")).unwrap(), "agent\n");
        write(&agent.tree().await, "web/node_modules/patched", "by a tool");
        agent.workspace.capture(&["web/node_modules/patched".into()]).await.unwrap();
        agent.workspace.quiesce().await;
        assert_eq!(agent.run("cat web/node_modules/*; : > .gitignore").await, "agent\nby a tool");
        assert_eq!(fixture.changes(&agent.base, &agent.capture().await).await, [".gitignore"]);
        assert_eq!(agent.workspace.close(true).await.unwrap(), ["dist/new", "web/node_modules/patched"]);
        assert_eq!(contents(&fixture.project), before);
    }
}

#[tokio::test]
async fn paths_in_a_python_environment_lead_to_the_agents_code() {
    for fixture in Fixture::in_each_tier("mkdir src; echo user > src/value").await {
        fixture.user(
            "mkdir -p env/lib/site-packages; cd env; touch pyvenv.cfg; ln -s \"$OLDPWD/src\" linked
             printf '%s\\n' \"$OLDPWD/src\" \"$OLDPWD-other\" > lib/site-packages/editable.pth",
        );
        let said = fixture
            .agent()
            .await
            .run(
                "echo agent > src/value; paths=env/lib/site-packages/editable.pth
             cat \"$(head -1 $paths)/value\" env/linked/value; tail -1 $paths",
            )
            .await;
        assert_eq!(said, format!("agent\nagent\n{}-other", fixture.project.display()));
    }
}

#[tokio::test]
async fn cargo_runs_the_agents_code_also_after_the_user_builds() {
    let cargo = std::path::Path::new(env!("CARGO"));
    let script = "mkdir src; printf '[package]\\nname=\"v\"\\nedition=\"2021\"\\n' > Cargo.toml; echo target > .gitignore";
    let program = |value: u8| format!("echo 'fn main() {{ print!(\"{value}\") }}' > src/main.rs");
    for mut fixture in Fixture::in_each_tier(script).await {
        let path = format!("{}:{}", cargo.parent().unwrap().display(), fixture.environment.variables["PATH"]);
        fixture.set_variable("PATH", &path);
        fixture.user(&format!("{}; cargo build -q", program(1)));
        let (edits, idles) = (fixture.agent().await, fixture.agent().await);
        edits.run(&format!("test -x target/debug/v; {}", program(2))).await;
        idles.tree().await;
        fixture.user(&format!("{}; cargo build -q; cargo build -q --release", program(7)));
        assert_eq!(edits.run("cargo run -q; cargo run -q --release").await, "22");
        assert_eq!(idles.run("cargo run -q").await, "1");
        assert_eq!(fixture.user("cargo run -q"), "7");
        assert_eq!(fixture.changes(&edits.base, &edits.capture().await).await, ["src/main.rs"]);
    }
}

#[tokio::test]
async fn a_package_cache_is_copy_on_write_where_there_are_mounts() {
    let fixture = Fixture::new("mkdir ~/.npm; echo user > ~/.npm/cached");
    if fixture.workspaces.tier().await.unwrap() != Tier::Mounts {
        return eprintln!("skipped: this machine has no mounts");
    }
    assert_eq!(
        fixture.agent().await.run("echo agent >> ~/.npm/cached; cat ~/.npm/cached").await,
        "user\nagent"
    );
    assert_eq!(fixture.user("cat ~/.npm/cached"), "user");
}

#[tokio::test]
async fn commands_get_listed_variables_and_never_a_key() {
    let mut fixture = Fixture::new("");
    let key = "dummy-key-0123456789";
    for (name, value) in
        [("LOCAL_KEY", key), ("OPENAI_API_KEY", "x"), ("ALIAS", key), ("ASKED", "yes"), ("OTHER", "no")]
    {
        fixture.set_variable(name, value);
    }
    let asked = ["LOCAL_KEY", "OPENAI_API_KEY", "ALIAS", "ASKED"].map(String::from).to_vec();
    let agent = fixture.agent_with(|contract| contract.workspace.env = asked).await;
    let said = agent.run("echo $LOCAL_KEY $OPENAI_API_KEY $ALIAS $OTHER $ASKED $SUBCONTRACT_AGENT").await;
    assert_eq!(said, format!("yes {}", agent.id));
}

#[tokio::test]
async fn the_tier_is_capped_and_doctor_is_told_why() {
    let mut fixture = Fixture::new("");
    let agent = fixture.agent_with(|contract| contract.authority.no_sandbox = true).await;
    assert_eq!(agent.workspace.shell().await.unwrap().tier(), Tier::None);
    fixture.set_variable("SUBCONTRACT_SANDBOX", " None ");
    assert_eq!(fixture.workspaces.tier().await.unwrap(), Tier::None);
    assert!(!fixture.workspaces.probe().await.passed_over.is_empty());
    fixture.set_variable("SUBCONTRACT_SANDBOX", "off");
    assert_eq!(fixture.agent().await.workspace.shell().await.err().unwrap().kind, ErrorKind::Usage);
}

#[tokio::test]
async fn a_sandboxed_command_reaches_neither_the_checkout_nor_secrets_nor_our_state() {
    for fixture in Fixture::in_each_tier("echo SECRET > tls.key").await {
        if fixture.workspaces.tier().await.unwrap() == Tier::None {
            continue;
        }
        fixture.user(
            "mkdir -p ~/.ssh ../state ../config; echo SECRET | tee .env ~/.ssh/k ../state/store ../config/c",
        );
        let (before, root) = (contents(&fixture.project), fixture.root.display());
        let allowed = vec![fixture.root.clone()];
        let agent = fixture.agent_with(|contract| contract.authority.allow_read = allowed).await;
        let said = agent.run(&format!(
            "cd {root}; cat home/.gitconfig project/.env project/tls.key home/.ssh/k state/store config/c || true
             echo x > project/b || true"
        )).await;
        assert!(said.contains("defaultBranch") && !said.contains("SECRET"), "{said}");
        assert_eq!(contents(&fixture.project), before);
    }
}

#[tokio::test]
async fn a_readers_commands_never_change_the_checkout() {
    for fixture in Fixture::in_each_tier("").await {
        fixture.user("echo SECRET > .env");
        for (is_git, in_place) in [(true, false), (true, true), (false, false)] {
            if !is_git {
                fixture.user("rm -rf .git");
            }
            let (before, mut contract) = (contents(&fixture.project), fixture.contract());
            (contract.authority.read_only, contract.authority.in_place) = (true, in_place);
            let (id, base) = (id(), fixture.snapshot().await);
            let reader = Agent { id, base, workspace: fixture.workspace(id, contract, None) };
            assert!(reader.workspace.reading().await.unwrap().is_checkout);
            assert_eq!(reader.run("exec 2> /dev/null; cat b .env || true; echo x > b || true").await, "b");
            assert_eq!(reader.workspace.capture(&[]).await.unwrap(), None);
            assert_eq!(reader.workspace.close(true).await.unwrap(), [""; 0]);
            assert_eq!(contents(&fixture.project), before);
        }
        let writer = fixture.workspace(id(), fixture.contract(), None);
        assert_eq!(writer.writing().await.unwrap_err().kind, ErrorKind::Usage);
    }
}

#[tokio::test]
async fn commands_in_place_change_the_checkout() {
    for fixture in Fixture::in_each_tier("").await {
        fixture.user("echo SECRET > .env");
        let agent = fixture.agent_with(|contract| contract.authority.in_place = true).await;
        agent.run("echo agent > b; git -c user.name=a -c user.email=a@example.com commit -qam mine").await;
        let files = agent.capture().await;
        assert_eq!(
            (fixture.changes(&agent.base, &files).await, &files.head),
            (vec!["b".into()], &agent.base.head)
        );
        if fixture.workspaces.tier().await.unwrap() == Tier::Mounts {
            assert_eq!(
                agent.run("cat .env; git config core.pager x 2> /dev/null || echo denied").await,
                "denied"
            );
        }
    }
}

#[tokio::test]
async fn set_up_runs_once_for_each_lock_file_that_differs_from_the_users() {
    let fixture = Fixture::new("echo 1 > pnpm-lock.yaml; echo ran > .gitignore; touch ran");
    let setup = Some("cat pnpm-lock.yaml | tee -a ran; ! grep -q bad pnpm-lock.yaml".into());
    let agent = fixture.agent_with(|contract| contract.workspace.setup = setup).await;
    agent.run("test ! -e ran; echo 2 > pnpm-lock.yaml").await;
    agent.capture().await;
    agent.run("echo x > b").await;
    agent.capture().await;
    assert_eq!(agent.run("cat ran; echo bad > pnpm-lock.yaml").await, "2");
    agent.capture().await;
    assert!(agent.workspace.shell().await.err().unwrap().message.ends_with(": bad"));
    assert_eq!(agent.run("cat ran").await, "2\nbad");
}

#[tokio::test]
async fn the_temp_folder_is_the_same_to_the_shell_and_the_file_tools() {
    for fixture in Fixture::in_each_tier("").await {
        let agent = fixture.agent().await;
        let view = agent.workspace.reading().await.unwrap();
        let temp = view.temp.as_ref().unwrap();
        write(&temp.location, "note", "shared");
        assert_eq!(agent.run(&format!("cat {}/note", temp.names[0].display())).await, "shared");
        agent.workspace.quiesce().await;
        fixture.workspaces.forget_temp(agent.id).await.unwrap();
        assert!(!temp.location.exists());
    }
}
