use std::os::unix::fs::symlink;

use subcontract_sandbox::{Tier, credentials};

use crate::fixture::{CONFINED, in_tiers, run, skip, succeeds};

#[test]
fn commands_write_to_the_tree_and_the_temp_folder() {
    in_tiers(CONFINED, async |fixture| {
        let shell = fixture.start().await;
        run(&shell, "mkdir a b; echo one > a/file; ln a/file b/link; mv a b; echo two > $TMPDIR/file").await;
        run(&shell, ": > /dev/null; head -c 1 /dev/urandom > /dev/zero; exec 3<> /dev/ptmx; cat <(:)").await;
        run(&shell, "tar -c --owner=1234 b | tar -x -C $TMPDIR").await;
        assert_eq!(fixture.read("state/tree/b/a/file") + &fixture.read("state/temp/file"), "one\ntwo\n");
        assert_eq!(std::fs::read_to_string(shell.location(&shell.temp().join("file"))).unwrap(), "two\n");
    });
}

#[test]
fn nothing_outside_can_be_written() {
    in_tiers(CONFINED, async |fixture| {
        fixture.write("outside/file", "mine");
        let shell = fixture.start().await;
        assert_eq!(run(&shell, "cat $HERE/outside/file").await, "mine");
        for script in [
            "echo >> $HERE/outside/file",
            "echo > $HERE/outside/new",
            "truncate -s 0 $HERE/outside/file",
            "rm $HERE/outside/file",
            "mv $HERE/outside/file moved",
            "mkdir $HERE/outside/new",
            "ln -s $HERE/outside/file symlink; echo > symlink",
            "ln $HERE/outside/file link",
            "echo > /proc/self/root/$HERE/outside/file",
            "echo > $HERE/state/new",
        ] {
            assert!(!succeeds(&shell, script).await, "{script}");
        }
        assert_eq!(fixture.read("outside/file"), "mine");
        assert_eq!(std::fs::read_dir(fixture.path("outside")).unwrap().count(), 1);
    });
}

#[test]
fn a_read_only_tree_is_not_written_and_keeps_its_secrets() {
    in_tiers(CONFINED, async |mut fixture| {
        fixture.write("checkout/file", "mine");
        fixture.policy.hidden.push(fixture.write("checkout/.env", "secret"));
        (fixture.policy.tree, fixture.policy.read_only) = (fixture.path("checkout"), true);
        let shell = fixture.start().await;
        assert!(!succeeds(&shell, "echo > file || echo > new").await);
        assert_eq!(run(&shell, "cat .env file 2> /dev/null; :").await, "mine");
        assert!(shell.unhidden().is_empty());
    });
}

#[test]
fn a_secret_in_a_writable_tree_is_hidden_or_owned_up_to() {
    in_tiers(CONFINED, async |mut fixture| {
        let secret = fixture.write("checkout/.env", "secret");
        fixture.policy.hidden.push(secret.clone());
        fixture.policy.tree = fixture.path("checkout");
        let shell = fixture.start().await;
        let seen = run(&shell, "printf new > file; cat file .env").await;
        match fixture.tier {
            Tier::Mounts => assert_eq!((&*seen, shell.unhidden()), ("new", &[][..])),
            _ => assert_eq!((&*seen, shell.unhidden()), ("newsecret", &[secret][..])),
        }
    });
}

#[test]
fn hidden_things_cannot_be_read_by_any_name() {
    in_tiers(CONFINED, async |mut fixture| {
        let hidden = [
            "state/store",
            "home/.ssh/id_rsa",
            "home/.cargo/credentials.toml",
            "dotfiles/aws/keys",
            "dotfiles/gh/hosts.yml",
            "outside/cluster",
        ];
        for name in hidden {
            fixture.write(name, "secret");
        }
        symlink("../dotfiles/aws", fixture.path("home/.aws")).unwrap();
        symlink(".ssh", fixture.path("home/alias")).unwrap();
        fixture.write("home/.cargo/config.toml", "plain");
        let moves =
            [("XDG_CONFIG_HOME", "dotfiles"), ("KUBECONFIG", "outside/cluster"), ("CODEX_HOME", "home")];
        let moves = moves.map(|(name, path)| (name.to_owned(), fixture.path(path).display().to_string()));
        fixture.policy.hidden.extend(credentials(&fixture.path("home"), &moves.into()));
        let shell = fixture.start().await;
        for name in hidden.into_iter().chain(["home/.aws/keys", "home/alias/id_rsa"]) {
            let script =
                format!("ln -f $HERE/{name} link; cat link {{,/proc/{{self,$PPID}}/root}}$HERE/{name}; :");
            assert!(!run(&shell, &script).await.contains("secret"), "{name}");
        }
        assert_eq!(
            run(&shell, "ls $HERE/home > /dev/null; cat $HERE/home/.cargo/config.toml").await,
            "plain"
        );
    });
}

#[test]
fn allowed_paths_open_up_no_more_than_they_name() {
    in_tiers(CONFINED, async |mut fixture| {
        fixture.write("home/.ssh/id_rsa", "secret");
        fixture.write("outside/open/file", "");
        fixture.policy.hidden.extend([fixture.path("home/.ssh"), fixture.write("outside/key", "secret")]);
        fixture.policy.hidden.push(fixture.write("home/.npmrc", "named "));
        let known_hosts = fixture.write("home/.ssh/known_hosts", "inside");
        fixture.policy.allow_read = vec![fixture.path("home"), fixture.path("home/.npmrc"), known_hosts];
        fixture.policy.allow_write = vec![fixture.path("outside"), fixture.path("missing")];
        let shell = fixture.start().await;
        let script = "cd $HERE; cat home/.npmrc home/.ssh/{known_hosts,id_rsa} outside/key 2> /dev/null; :";
        assert_eq!(run(&shell, script).await, "named inside");
        assert!(!succeeds(&shell, "cd $HERE; echo > home/.ssh/known_hosts || echo > outside/key").await);
        run(&shell, "printf written > $HERE/outside/open/new").await;
        assert_eq!(fixture.read("outside/open/new"), "written");
    });
}

#[test]
fn credentials_saved_after_the_start_stay_hidden() {
    in_tiers(CONFINED, async |mut fixture| {
        if fixture.tier.enforces().contains("Without Landlock") {
            return skip("no Landlock");
        }
        fixture.write("home/.npmrc", "secret");
        fixture.policy.hidden.extend(credentials(&fixture.path("home"), &[].into()));
        let shell = fixture.start().await;
        if fixture.tier == Tier::Mounts {
            assert_eq!(run(&shell, "cat $HERE/home/.npmrc").await, "");
        }
        std::fs::rename(fixture.write("home/saved", "secret"), fixture.path("home/.npmrc")).unwrap();
        fixture.write("home/.aws/keys", "secret");
        assert!(!run(&shell, "cat $HERE/home/{.npmrc,.aws/keys}; :").await.contains("secret"));
    });
}
