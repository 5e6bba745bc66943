//! What a source says of a table with `changes = "log"`.
//!
//! A log gives only the keys of changed rows, and the rows come from the table. So reading a key too often is harmless.

use serde::{Deserialize, Serialize};

use crate::{Range, Survey};

#[derive(Clone, Serialize)]
pub struct LogRequest {
    /// Tells this warehouse from others that read the same log.
    pub reader: String,
    /// Nothing will be published, so nothing may be set up on the source.
    pub is_trial: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LogSurvey {
    /// Why this batch must compare the table. Without one, the survey's ranges hold the rows that the log names.
    pub obstacle: Option<String>,
    /// The ranges that hold all rows, while the survey's are those of the log.
    fallback: Vec<Range>,
}

/// Something for the source's administrator to know, and the statements that put it right, if any do.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Advice {
    pub problem: String,
    pub statements: Vec<String>,
}

/// Obstacles that every kind of log can meet.
pub(crate) mod obstacle {
    pub const NO_POSITION: &str = "it has no position in the log yet";
    pub const NO_KEY: &str = "it has no key";
    pub const TOO_MANY: &str = "too many of its rows changed";
    pub const FULL: &str = "`--full` was given";
    pub const NEW_COLUMNS: &str = "its columns or their types changed";
}

impl Advice {
    pub(crate) fn new<T: Into<String>>(problem: impl Into<String>, statements: impl IntoIterator<Item = T>) -> Self {
        Self { problem: problem.into(), statements: statements.into_iter().map(Into::into).collect() }
    }

    pub(crate) fn warning(problem: String) -> Self {
        Self { problem, statements: Vec::new() }
    }
}

impl Survey {
    pub fn follows_log(&self) -> bool {
        self.log.as_ref().is_some_and(|log| log.obstacle.is_none())
    }

    pub(crate) fn set_log(&mut self, changes: Result<Vec<Range>, String>, advice: Vec<Advice>) {
        self.advice.extend(advice);
        self.log = Some(match changes {
            Ok(ranges) => LogSurvey { obstacle: None, fallback: std::mem::replace(&mut self.ranges, ranges) },
            Err(obstacle) => LogSurvey { obstacle: Some(obstacle), fallback: Vec::new() },
        });
    }

    /// Has the table compared, unless it already is for another reason.
    pub fn pass_over_log(&mut self, reason: &str) {
        match &mut self.log {
            None => self.set_log(Err(reason.to_owned()), Vec::new()),
            Some(LogSurvey { obstacle: obstacle @ None, fallback, .. }) => {
                *obstacle = Some(reason.to_owned());
                self.ranges = std::mem::take(fallback);
            }
            Some(_) => {}
        }
    }
}
