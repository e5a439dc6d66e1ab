use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use subcontract_core::Tool;

use crate::project::{Project, fails, ok};

#[test]
fn text_reads_alike_however_it_was_saved() {
    let project = Project::with(&[("plain", "é\nb"), ("windows", "\u{feff}é\r\nb\r\n"), ("empty", "")]);
    project.put("wide", b"\xff\xfe\xe9\0\r\0\n\0b\0");
    for path in ["plain", "windows", "wide"] {
        assert_eq!(ok(project.read(path)), "1\té\n2\tb\n");
    }
    assert_eq!(ok(project.read("empty")), "[Empty.]");
}

#[test]
fn a_range_says_where_to_go_on_and_one_past_the_end_says_where_that_is() {
    let project = Project::with(&[("a", "one\ntwo\nthree\n")]);
    let read = |offset, column| {
        project.call(Tool::Read, json!({"path": "a", "offset": offset, "limit": 1, "column": column}))
    };
    assert_eq!(ok(read(2, 0)), "2\ttwo\n[There is more: read on with offset=3.]");
    assert_eq!(ok(read(3, 1)), "3\tthree\n");
    assert_eq!(ok(read(3, 3)), "3\tree\n");
    fails(read(4, 0), "last line, 3");
    fails(read(1, 5), "past the end of line 1");
}

#[test]
fn following_the_notes_gives_every_byte_once() {
    let text = format!("{}{}\n{}", "short\n".repeat(700), "é漢x".repeat(3000), "last\n".repeat(3));
    let project = Project::with(&[("a", &text)]);
    let (mut seen, mut arguments) = (String::new(), json!({"path": "a"}));
    loop {
        let page = ok(project.call(Tool::Read, arguments));
        seen.extend(page.split_inclusive('\n').filter_map(|line| Some(line.split_once('\t')?.1)));
        let Some((_, note)) = page.split_once("read on with ") else { break };
        arguments = json!({"path": "a"});
        for (name, value) in note.trim_end_matches(".]").split(' ').filter_map(|pair| pair.split_once('=')) {
            arguments[name] = value.parse::<u64>().unwrap().into();
        }
        if note.contains("column") {
            seen.pop();
        }
    }
    assert!(seen == text);
}

#[test]
fn a_line_of_five_megabytes_is_cut_and_any_part_of_it_can_be_found_and_read() {
    let project = Project::with(&[("a", &format!("{}needle", "x".repeat(5_000_000)))]);
    assert!(ok(project.read("a")).contains("[The line is cut: read on with offset=1 column="));
    assert!(ok(project.grep("needle", "a")).ends_with("xneedle [cut, from column=4999901]\n"));
    assert_eq!(ok(project.call(Tool::Read, json!({"path": "a", "column": 5_000_000}))), "1\txneedle\n");
}

#[test]
fn a_file_larger_than_memory_is_read_in_part_and_not_edited() {
    let project = Project::with(&[("huge", &"line\n".repeat(10_000))]);
    std::fs::File::options().write(true).open(project.root.join("huge")).unwrap().set_len(1 << 40).unwrap();
    assert!(ok(project.read("huge")).starts_with("1\tline\n"));
    fails(project.edit("huge", "line", "x"), "limit");
}

#[test]
fn an_image_goes_only_to_a_model_that_takes_it() {
    let png = |side: u32| {
        [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &side.to_be_bytes(), &side.to_be_bytes(), b"\x08\0\0\0\0"]
            .concat()
    };
    let mut project = Project::with(&[("text.png", "words")]);
    project.put("picture", png(2));
    project.put("vast", png(9000));
    project.put("torn", &png(2)[..10]);
    project.contract.model.images = Some(false);
    fails(project.read("picture"), "takes no images");
    project.contract.model.images = None;
    let image = project.read("picture").images.remove(0);
    assert_eq!((image.media_type, image.base64), ("image/png".into(), BASE64_STANDARD.encode(png(2))));
    fails(project.read("vast"), "9000x9000");
    fails(project.read("torn"), "damaged");
    assert_eq!(ok(project.read("text.png")), "1\twords\n");
}

#[test]
fn a_folder_is_listed_and_what_is_not_text_is_explained() {
    let project = Project::with(&[("b/c", ""), ("a", "x\0y")]);
    assert_eq!(ok(project.read(".")), "1\ta\n2\tb/\n");
    fails(project.read("a"), "binary file of 3 bytes");
    fails(project.read("missing"), "does not exist");
}

#[test]
fn paths_start_from_the_folder_that_the_agent_was_started_in() {
    let mut project = Project::with(&[("sub/a", "inner"), ("a", "outer")]);
    project.contract.folder = "sub".into();
    assert_eq!(ok(project.read("a")), "1\tinner\n");
    assert_eq!(ok(project.grep("er", "..")), format!("{}/a:1:outer\na:1:inner\n", project.root.display()));
    let change = project.files().plan(Tool::Write, r#"{"path": "b", "content": ""}"#).unwrap();
    assert_eq!(change.intent().path, "sub/b");
}
