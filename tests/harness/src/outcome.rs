//! How a command ended, and what to assert of that.

use std::fmt;

use serde_json::Value;

pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Exit 0, with no warning or error logged.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.failed(0, &[])
    }

    /// This exit code, each of `phrases` on stderr, and no warning or error logged that holds none of them.
    #[track_caller]
    pub fn failed(self, code: i32, phrases: &[&str]) -> Self {
        assert!(self.code == Some(code), "expected exit {code}, {self}");
        self.said(phrases);
        let is_alarm = |line: &&str| matches!(line.split_whitespace().nth(1), Some("WARN" | "ERROR"));
        let is_expected = |line: &str| phrases.iter().any(|phrase| line.contains(phrase));
        assert!(self.stderr.lines().filter(is_alarm).all(is_expected), "expected no warning, {self}");
        assert!(!self.stderr.contains("panicked"), "expected no panic, {self}");
        self
    }

    /// Each of `phrases` is on stdout, where a run of spaces counts as one.
    #[track_caller]
    pub fn printed(&self, phrases: &[&str]) -> &Self {
        let text = self.stdout.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(text.contains(phrase), "expected `{phrase}` on stdout, {self}");
        }
        self
    }

    /// Each of `phrases` is on stderr.
    #[track_caller]
    pub fn said(&self, phrases: &[&str]) -> &Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "expected `{phrase}` on stderr, {self}");
        }
        self
    }

    /// What `check` asks a DBA to run.
    pub fn statements(&self) -> Vec<&str> {
        self.stdout
            .lines()
            .filter_map(|line| line.strip_prefix("    "))
            .filter(|line| !line.starts_with("--"))
            .collect()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.stdout.lines().count() == 1, "expected one line of JSON, {self}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Exactly these tables changed, in any order: `shop.orders +2 ~1 -3, dw.sales +2`, for keys inserted, updated
    /// and deleted.
    #[track_caller]
    pub fn changed(&self, expected: &str) -> &Self {
        let describe = |table: &Value| {
            let counts = [("inserted", '+'), ("updated", '~'), ("deleted", '-')].into_iter();
            let counts: String = counts
                .filter(|(what, _)| table[what] != 0)
                .map(|(what, sign)| format!(" {sign}{}", table[what]))
                .collect();
            (!counts.is_empty()).then(|| format!("{}{counts}", table["name"].as_str().unwrap()))
        };
        let mut found: Vec<_> = self.tables().iter().filter_map(describe).collect();
        let mut expected: Vec<_> = expected.split(',').map(str::trim).filter(|table| !table.is_empty()).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "the tables that changed");
        self
    }

    /// It has the batch number, the counts and the failed checks that this dry run gave.
    #[track_caller]
    pub fn did_what_was_tried(&self, trial: &Self) {
        let results = |outcome: &Self| {
            let fields = ["name", "inserted", "updated", "deleted", "failed_checks"];
            let tables = outcome.tables().into_iter().map(|table| fields.map(|field| table[field].to_string()));
            (outcome.json()["batch"].clone(), Vec::from_iter(tables))
        };
        assert_eq!(results(trial), results(self), "the dry run, and the real one");
    }

    /// How the table's changes were found, such as `changed_rows`.
    #[track_caller]
    pub fn method(&self, table: &str) -> String {
        let Some(found) = self.tables().into_iter().find(|it| it["name"] == table) else {
            panic!("expected {table} in the summary, {self}")
        };
        found["method"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn used(&self, table: &str, method: &str) -> &Self {
        assert_eq!(self.method(table), method, "the method of {table}");
        self
    }

    #[track_caller]
    fn tables(&self) -> Vec<Value> {
        self.json()["tables"].as_array().unwrap().clone()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "found exit {:?}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
