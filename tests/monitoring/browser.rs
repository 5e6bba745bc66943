//! Headless Chromium, driven by its DevTools protocol over a pipe.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium takes commands on descriptor 3 and answers on 4. It can reach nothing but loopback.
const START: &str = r#"exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --hide-scrollbars \
    --remote-debugging-pipe --disable-background-networking --disable-component-update --no-proxy-server \
    --host-resolver-rules="MAP * ~NOTFOUND, EXCLUDE 127.0.0.1" --user-data-dir="$0" 3<&0 4>&1 >/dev/null 2>&1"#;

pub struct Browser {
    chromium: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    /// All that the page has reported.
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", START]).arg(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut chromium = command.spawn().unwrap();
        let replies = BufReader::new(chromium.stdout.take().unwrap());
        let mut browser = Self { chromium, replies, session: None, events: Vec::new(), _profile: profile };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached = browser.call("Target.attachToTarget", json!({ "targetId": tab["targetId"], "flatten": true }));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn emulate(&mut self, width: u32, scheme: &str) {
        let screen = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
        self.wait_for_load();
    }

    /// Types into the page's form, and sends it.
    pub fn submit(&mut self, text: &str) {
        self.evaluate("document.querySelector('input').focus()");
        self.call("Input.insertText", json!({ "text": text }));
        self.click("button");
    }

    pub fn click(&mut self, selector: &str) {
        self.evaluate(&format!("document.querySelector({}).click()", json!(selector)));
        self.wait_for_load();
    }

    pub fn wait_for_load(&mut self) {
        while self.read()["method"] != "Page.loadEventFired" {}
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let reply = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].clone()
    }

    /// What a person sees, with single spaces.
    pub fn text(&mut self) -> String {
        Vec::from_iter(self.evaluate("document.body.innerText").as_str().unwrap().split_whitespace()).join(" ")
    }

    pub fn save_screenshot(&mut self, name: &str) {
        let shot = self.call("Page.captureScreenshot", json!({ "captureBeyondViewport": true }));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("console-{name}.png"));
        fs::write(path, BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()).unwrap();
    }

    /// One field of each event of that kind so far.
    pub fn reported(&self, method: &str, pointer: &str) -> Vec<&str> {
        let events = self.events.iter().filter(|event| event["method"] == method);
        events.map(|event| event["params"].pointer(pointer).unwrap().as_str().unwrap()).collect()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut message = json!({ "id": 1, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.chromium.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let reply = self.read();
            if reply["id"] == 1 {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].clone();
            }
        }
    }

    fn read(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium has ended, or is not there. ./dev test installs it");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        assert_ne!(message["method"], "Page.javascriptDialogOpening", "a script ran");
        self.events.extend(message["id"].is_null().then(|| message.clone()));
        message
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.chromium.kill();
        let _ = self.chromium.wait();
    }
}
