//! The file tools, as an agent gets them.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use subcontract_testkit::{Answer, Api, ScriptedModel, json};

use super::{edit, read};
use crate::cli;

/// One pixel.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[test]
fn an_edit_changes_only_the_bytes_that_it_matched() {
    let cases: [(&str, &[u8], &[u8]); 3] = [
        ("latin.txt", b"caf\xe9\na\nb\n", b"caf\xe9\nc\nd\n"),
        ("windows.txt", b"\xef\xbb\xbfx\r\na\r\nb\r\n", b"\xef\xbb\xbfx\r\nc\r\nd\r\n"),
        ("mixed.txt", b"x\na\r\nb\r\ny\nz", b"x\nc\r\nd\r\ny\nz"),
    ];
    for terms in ["--in-place", "--integrate"] {
        let edits = cases.iter().map(|(name, ..)| edit(name, "a\nb", "c\nd"));
        let model = ScriptedModel::steps(edits.chain([Answer::text("Done.")]));
        let cli = cli(&model);
        cases.iter().for_each(|(name, before, _)| _ = cli.project.write(name, before));
        cli.run(["run", "Edit", terms]).success();
        cases.iter().for_each(|(name, _, after)| assert_eq!(cli.project.read_bytes(name), *after, "{name}"));
    }
}

#[test]
fn an_edit_keeps_links_and_mode() {
    let model = ScriptedModel::steps([edit("soft", "a", "b"), edit("hard", "b", "c"), Answer::text("Done.")]);
    let cli = cli(&model);
    let target = cli.project.write("target", "a").join("target");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o751)).unwrap();
    symlink("target", cli.project.join("soft")).unwrap();
    fs::hard_link(&target, cli.project.join("hard")).unwrap();
    cli.run(["run", "Edit", "--in-place"]).success();
    let metadata = target.metadata().unwrap();
    assert_eq!(
        (cli.project.read("target").as_str(), metadata.mode() & 0o777, metadata.nlink()),
        ("c", 0o751, 2)
    );
    assert!(cli.project.join("soft").is_symlink());
}

#[test]
fn secrets_and_what_lies_outside_are_hidden_unless_allowed() {
    let reads = ["../outside.txt", "link", ".env", "id_rsa"].map(|path| ("read", json!({"path": path})));
    let attempts = Answer::calls(reads)
        .and_call("grep", json!({"pattern": "hidden"}))
        .and_call("write", json!({"path": "link", "content": "changed"}));
    let model = ScriptedModel::steps([attempts, Answer::text("Done.")]);
    let cli = cli(&model);
    cli.scratch.write("outside.txt", "hidden-outside");
    cli.project.write(".env", "hidden-env").write("id_rsa", "hidden-key");
    symlink("../outside.txt", cli.project.join("link")).unwrap();

    cli.run(["run", "Look", "--in-place"]).success().stderr_has("denied read");
    assert!(!model.last_request().mentions("hidden-"));
    assert_eq!(cli.scratch.read("outside.txt"), "hidden-outside");

    cli.run(["run", "Look", "--allow-read", ".env"]).success();
    assert!(model.last_request().mentions("hidden-env") && !model.last_request().mentions("hidden-key"));
}

#[test]
fn outside_git_writing_needs_in_place() {
    let write = Answer::call("write", json!({"path": "new.txt", "content": "new"}));
    let model = ScriptedModel::steps([read("notes.txt"), write, Answer::text("Done.")]);
    let cli = cli(&model);
    let plain = cli.scratch.folder("plain");
    plain.write("notes.txt", "Some notes.");
    cli.command(["run", "Write"]).in_folder("../plain").run().success().stderr_has("--in-place");
    assert!(model.last_request().mentions("Some notes.") && model.last_request().mentions("--in-place"));
    assert!(!plain.has("new.txt"));

    cli.command(["run", "Write", "--in-place"]).in_folder("../plain").variable("PATH", "").run().success();
    assert_eq!(plain.read("new.txt"), "new");
}

#[test]
fn images_go_to_a_model_unless_it_is_known_not_to_take_them() {
    for api in Api::ALL {
        let model = ScriptedModel::steps([read("dot.gif"), Answer::text("A dot.")]);
        let cli = cli(&model).api(api);
        cli.project.write("dot.gif", GIF);
        cli.run(["run", "Look"]).success();
        assert_eq!(model.last_request().images[0].media_type, "image/gif");
        cli.config("models.'scripted/model'.images = false").run(["run", "Look"]).success();
        assert!(model.last_request().images.is_empty() && model.last_request().mentions("it is an image"));
    }
}

#[test]
fn an_image_that_the_server_refuses_is_taken_back() {
    for refusal in
        [Answer::error(400, "Invalid content type."), Answer::error(500, "image input is not supported")]
    {
        let model = ScriptedModel::new(move |request| match request.images.len() {
            0 => request.by_step([read("dot.gif"), Answer::text("I cannot see it.")]),
            _ => refusal.clone(),
        });
        let cli = cli(&model).api(Api::Chat);
        cli.project.write("dot.gif", GIF);
        cli.run(["run", "Look"]).success().stderr_has("images = false");
        assert!(model.request(2).last_text.contains("refused"));
        cli.run(["continue", &super::newest_id(&cli), "More"]).success();
        assert_eq!(model.request_count(), 4);
    }
}
