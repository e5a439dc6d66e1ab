//! Files as editors and people save them.

use subcontract_testkit::json;

use crate::bare;

#[test]
fn json_reads_the_same_with_a_mark_other_line_ends_comments_and_trailing_commas() {
    let cli = bare().config("model = 'ollama/unused'");
    cli.project.write("echo.js", "\u{feff}// Gives its args back.\r\nreturn args;\r\n");
    let clean = "{\n\"site\": \"http://café/*, }\"\n}\n";
    let utf16 = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes);
    let forms = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        format!("// Mine\n{}", clean.replace("\"\n", "\", /* the last */\n")).into_bytes(),
        utf16.collect(),
    ];
    for form in forms {
        cli.project.write("args.json", form);
        let ran = cli.run(["workflow", "run", "echo.js", "--json", "--args", "@args.json"]);
        ran.success().json_has("/output", json!({"site": "http://café/*, }"}));
    }
}

#[test]
fn a_configuration_that_was_pasted_with_its_fence_says_so() {
    let cli = bare();
    cli.state.write("config.toml", "```toml\nmodel = 'ollama/unused'\n```\n");
    cli.run(["run", "Go"]).exits(2).stderr_has("config.toml:1").stderr_has("Markdown fence");
}
