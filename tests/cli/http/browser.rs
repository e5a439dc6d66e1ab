//! Headless Chromium, driven over WebDriver.

use subcontract_testkit::{Cli, Running, Value, eventually, json, skipped};

use super::Call;

pub const ENTER: &str = "\u{e007}";
pub const END: &str = "\u{e010}";
pub const HOME: &str = "\u{e011}";
pub const LEFT: &str = "\u{e012}";
pub const RIGHT: &str = "\u{e014}";
pub const DOWN: &str = "\u{e015}";

/// They keep it off the network: no name resolves, and it asks for none by itself.
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-dev-shm-usage",
];

pub struct Browser {
    address: String,
    session: String,
    _driver: Running,
}

impl Browser {
    /// `None`, with the test marked as skipped, where there is no browser.
    pub fn start(cli: &Cli) -> Option<Self> {
        let Some(program) = std::env::var_os("SUBCONTRACT_CHROMEDRIVER") else {
            skipped("SUBCONTRACT_CHROMEDRIVER does not name chromedriver; see .ci/setup/http.sh");
            return None;
        };
        let driver = cli.scratch.program(program, ["--port=0"]).start();
        let printed = driver.wait_for_output("successfully on port").stdout;
        let address =
            format!("127.0.0.1:{}", printed.trim_end_matches(['.', '\n']).rsplit(' ').next().unwrap());
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let wanted = json!({
            "goog:chromeOptions": {"args": Vec::from_iter(FLAGS.into_iter().chain(as_root))},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let mut browser = Self { address, session: String::new(), _driver: driver };
        let opened = browser.command("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/{}", opened["sessionId"].as_str().unwrap());
        browser.resize(1440, 860);
        Some(browser)
    }

    fn call(&self, method: &str, path: &str) -> Call {
        Call::new(&self.address, method, &format!("/session{}{path}", self.session)).over_http_1_1()
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        self.call("POST", path).body(body.to_string()).send().ok()["value"].take()
    }

    pub fn emulate(&self, command: &str, parameters: Value) {
        self.command(
            "/goog/cdp/execute",
            json!({"cmd": format!("Emulation.{command}"), "params": parameters}),
        );
    }

    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.emulate("setDeviceMetricsOverride", metrics);
    }

    pub fn prefer(&self, scheme: &str) {
        self.emulate(
            "setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn open(&self, url: &str) {
        self.command("/url", json!({"url": url}));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each visible element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts =
            self.evaluate(&format!("{all}.filter((e) => e.checkVisibility()).map((e) => e.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Waits until a visible element that matches holds these words.
    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        eventually(&format!("{selector} shows {words:?}"), || {
            self.texts(selector).iter().any(|text| text.contains(words))
        });
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        self.sees(selector, "");
        let found = self.command("/element", json!({"using": "css selector", "value": selector}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.command(&format!("{}/click", self.element(selector)), json!({}));
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.command(&format!("{}/value", self.element(selector)), json!({"text": keys}));
    }

    /// `accept` or `dismiss`.
    pub fn confirm(&self, choice: &str) {
        self.command(&format!("/alert/{choice}"), json!({}));
    }

    /// Exceptions, failed requests and violations of the CSP, since it was last asked.
    pub fn errors(&self) -> Value {
        self.command("/se/log", json!({"type": "browser"}))
    }

    /// A PNG, in base64.
    pub fn screenshot(&self) -> String {
        self.call("GET", "/screenshot").send().ok()["value"].as_str().unwrap().to_owned()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.session.is_empty() {
            let log = self.call("POST", "/se/log").body(r#"{"type": "browser"}"#).send().json();
            eprintln!("the browser logged: {log}");
        }
        // Killing the driver would leave the browser running.
        self.call("DELETE", "").send();
    }
}
