//! The web page, in a real browser.

use subcontract_testkit::{Answer, Gate, ScriptedModel, eventually, json};

use super::browser::{Browser, DOWN, END, ENTER, HOME, LEFT, RIGHT};
use super::{Call, Served, write};
use crate::{bare, cli};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const SELECTED: &str = ".row[aria-selected=true]";

#[test]
fn the_page_is_served_with_a_strict_policy_and_without_the_token() {
    let cli = bare();
    let served = Served::start(&cli, &[]);
    let page = Call::new(served.address(), "GET", "/").send();
    let policy = page.header("content-security-policy").to_owned();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    assert_eq!((page.status, page.header("referrer-policy")), (200, "no-referrer"));
    assert!(!String::from_utf8(page.bytes()).unwrap().contains(served.told("token")));
}

#[test]
fn the_token_is_asked_for_and_kept_out_of_every_address() {
    let cli = bare().variable("SUBCONTRACT_TOKEN", "a%b&c+d#e");
    let Some(browser) = Browser::start(&cli) else { return };
    let served = Served::start(&cli, &[]);
    browser.open(served.told("url"));
    browser.press("#token", &format!("wrong{ENTER}"));
    browser.sees("#refused", "does not take");
    browser.press("#token", &format!("{}{ENTER}", served.told("token")));
    browser.sees("#empty", "No agents");

    browser.evaluate("sessionStorage.clear()");
    browser.open("about:blank");
    browser.open(served.told("page"));
    browser.sees("#connection", "Live");
    let addresses =
        browser.evaluate("[location.href, ...performance.getEntriesByType('resource').map((e) => e.name)]");
    for address in addresses.as_array().unwrap().iter().map(|address| address.as_str().unwrap()) {
        assert!(address.starts_with(served.told("url")) && !address.contains(['#', '%']), "{address}");
    }
    let background =
        |scheme| (browser.prefer(scheme), browser.evaluate("getComputedStyle(document.body).background")).1;
    assert_ne!(background("light"), background("dark"));
}

#[test]
fn an_agent_is_answered_approved_and_integrated_and_its_text_stays_text() {
    let model = ScriptedModel::steps([
        Answer::call("ask", json!({"question": MARKUP})).and_text(MARKUP),
        Answer::call("bash", json!({"command": "echo denied-$((1+1)) # \u{202e}", "network": true})),
        Answer::call("bash", json!({"command": "echo approved-$((1+1))", "network": true})),
        write("<b>.txt", MARKUP),
        Answer::text("All done."),
    ]);
    let cli = cli(&model);
    let Some(browser) = Browser::start(&cli) else { return };
    let served = Served::start(&cli, &[]);
    browser.open(served.told("page"));
    browser.sees("#empty", "No agents");
    served.spawn(json!({"prompt": MARKUP}));
    for place in ["#roots", "#title", ".row", "#inbox .text", "#transcript .prompt", "#transcript .reply"] {
        browser.sees(place, MARKUP);
    }
    assert_eq!(browser.evaluate("document.querySelectorAll('img[src=x]').length"), 0);
    browser.press("#inbox input", &format!("Teal.{ENTER}"));
    browser.sees("#inbox", "denied-");
    assert!(!browser.texts("#inbox")[0].contains('\u{202e}'));
    browser.click("#inbox .danger");
    browser.sees("#inbox", "approved-");
    browser.click("#inbox .primary");
    browser.sees("#transcript", "All done.");
    let last = model.last_request();
    assert!(last.mentions("Teal.") && !last.mentions("denied-2") && last.mentions("approved-2"));
    browser.sees(".lane .model", "");

    browser.press("#transcript-tab", RIGHT);
    browser.sees("#files summary", "<b>.txt");
    browser.sees("#files .diff ins", MARKUP);
    assert_eq!(browser.errors(), json!([]));
    browser.press("#check", &format!("test -f missing{ENTER}"));
    browser.sees("#notice", "check `test -f missing` failed");
    browser.press("#check", &format!(" || true{ENTER}"));
    browser.sees("#fate", "1 file changed, integrated");
    assert_eq!(cli.project.read("<b>.txt"), MARKUP);
    browser.click("#contract-tab");
    browser.sees("#contract", "max steps200");
}

#[test]
fn an_agent_is_steered_cancelled_and_discarded_across_a_restart_of_the_server() {
    let (first, second) = (Gate::new(), Gate::new());
    let model =
        ScriptedModel::steps([write("a.txt", "A\n").held(&first), Answer::text("Done.").held(&second)]);
    let cli = cli(&model).variable("SUBCONTRACT_TOKEN", "lasting");
    let Some(browser) = Browser::start(&cli) else { return };
    let served = Served::start(&cli, &[]);
    let id = served.spawn(json!({"prompt": "Go."}));
    browser.open(served.told("page"));
    first.wait_for(1);
    browser.press("#message", "Be brief.");
    browser.click("#send");
    browser.sees("#message[placeholder^=Sent]", "");

    let address = served.address().to_owned();
    drop(served);
    browser.sees("#connection", "lost");
    first.open();
    second.wait_for(1);
    assert!(model.last_request().mentions("Be brief."));
    let _again = cli.start(["serve", "--listen", &address]);
    browser.sees("#agent-about", "1 step");
    browser.sees("#transcript", "Be brief.");
    assert_eq!(browser.texts("#transcript h3").iter().filter(|heading| *heading == "Prompt").count(), 1);

    browser.click("#cancel");
    browser.confirm("accept");
    browser.sees("#agent-status", "cancelled");
    browser.click("#changes-tab");
    browser.click("#discard");
    browser.confirm("dismiss");
    cli.run(["diff", &id]).stdout_has("a.txt");
    browser.click("#discard");
    browser.confirm("accept");
    browser.sees("#fate", "No changes");
    cli.run(["diff", &id]).success().lacks("a.txt");
}

#[test]
fn a_thousand_agents_are_walked_filtered_and_ordered_by_keyboard() {
    let model = ScriptedModel::new(|request| {
        Answer::text("Fine.").output_tokens(if request.prompt.contains("part 617.") { 9000 } else { 10 })
    });
    let cli = cli(&model);
    let Some(browser) = Browser::start(&cli) else { return };
    let script = "await parallel(Array.from({ length: 1000 }, (_, n) => () => agent(`Read part ${n}.`, { label: `part ${n}.` })));";
    cli.project.write("many.js", script);
    let served = Served::start(&cli, &[]);
    browser.open(served.told("page"));
    browser.sees("#empty", "No agents");
    let run = served.post("/v1/runs", json!({"script": "many.js", "role": "explore"})).ok();
    let id = run["id"].as_str().unwrap();
    (0..10).find(|_| served.wait(id)["status"] == "completed").expect("the run completes");
    browser.sees("#totals", "agents1,000running0completed1001");
    assert!(browser.texts(".row").len() < 50);

    let tree = served.get(&format!("/v1/agents/{id}/tree")).ok();
    let title = |index: usize| tree["agents"][index]["title"].as_str().unwrap();
    browser.press("#tree", DOWN);
    browser.sees(SELECTED, title(1));
    browser.press("#tree", END);
    browser.sees(SELECTED, title(1000));
    browser.sees(&format!("{SELECTED} .lane .model"), "");
    browser.sees("#transcript", "Fine.");
    browser.evaluate("location.reload()");
    browser.sees(SELECTED, title(1000));
    browser.press("#tree", &format!("{HOME}{LEFT}"));
    eventually("the root is collapsed", || browser.texts(".row").len() == 1);

    browser.press("#order", "B");
    browser.sees(".row:first-child", "part 617.");
    browser.press("#tree", "/part 42.");
    eventually("the parts that end in 42 are left", || browser.texts(".row").len() == 10);
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn what_an_executor_says_and_calls_is_shown() {
    let cli = crate::executors::scripted::agent("say Looking.; call 'echo $((6 * 7))'; done_with Done.");
    let Some(browser) = Browser::start(&cli) else { return };
    cli.run(["run", "Go"]).success();
    let served = Served::start(&cli, &[]);
    browser.open(served.told("page"));
    browser.sees("#transcript .reply", "Looking.");
    browser.click("#transcript .call");
    browser.sees("#transcript .result", "42");
}
