//! What an alert says. Sending it can fail, and that fails nothing else.

mod bounds;
mod channels;

pub use channels::{check, send, undelivered};
use jiff::Timestamp;
use longshore_common::{Error, TableSummary, project::Project};
use longshore_warehouse::monitoring::Standing;
use serde::Serialize;

use crate::words;

/// A chat message has little room.
const MOST_DETAILS: usize = 20;

#[derive(Clone, Serialize)]
pub struct Alert {
    pub kind: Kind,
    pub project: String,
    pub batch: Option<i32>,
    pub title: String,
    pub details: Vec<String>,
    pub remedy: Option<String>,
    pub url: Option<String>,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Failure,
    Overdue,
    Bounds,
    Test,
}

impl Alert {
    fn new(project: &Project, kind: Kind, batch: Option<i32>, title: String, mut details: Vec<String>) -> Self {
        if details.len() > MOST_DETAILS {
            let more = details.split_off(MOST_DETAILS).len();
            details.push(format!("and {more} more"));
        }
        let page = batch.map_or("/".to_owned(), |batch| format!("/batches/{batch}"));
        let url = project.monitoring.console_url.as_ref().map(|console| format!("{console}{page}"));
        let project = project.monitoring.name.clone();
        Self { kind, project, batch, title, details, remedy: None, url, time: Timestamp::now() }
    }

    pub fn failure(project: &Project, batch: Option<i32>, error: &Error) -> Self {
        let title = batch.map_or("A batch could not start".to_owned(), |batch| format!("Batch {batch} failed"));
        let place = error.place.as_ref().map(|place| format!("at {place:?}"));
        let details = [error.message.clone()].into_iter().chain(place).collect();
        Self { remedy: error.remedy.clone(), ..Self::new(project, Kind::Failure, batch, title, details) }
    }

    pub fn out_of_bounds(project: &Project, batch: i32, seconds: f64, tables: &[TableSummary]) -> Option<Self> {
        let breaches = bounds::breaches(&project.alerts.bounds, seconds, tables);
        let title = format!("Batch {batch} was published, but is out of bounds");
        let remedy = Some("If its data is wrong, `longshore rollback` undoes it.".to_owned());
        (!breaches.is_empty())
            .then(|| Self { remedy, ..Self::new(project, Kind::Bounds, Some(batch), title, breaches) })
    }

    pub fn overdue(project: &Project, standing: &Standing) -> Option<Self> {
        let (since, _) = periods_overdue(project, standing)?;
        let waited = words::duration(Timestamp::now().duration_since(since).as_secs_f64());
        let detail = match standing.last_load {
            Some((batch, _)) => format!("The last to be published was batch {batch}, {waited} ago."),
            None => format!("None has been published in {waited} of waiting."),
        };
        let remedy =
            Some("`longshore status` shows whether one has failed, is still running or never began.".to_owned());
        Some(Self { remedy, ..Self::new(project, Kind::Overdue, None, "A batch is overdue".to_owned(), vec![detail]) })
    }

    pub fn unknown(project: &Project, error: &Error) -> Self {
        Self { kind: Kind::Overdue, title: "A batch may be overdue".to_owned(), ..Self::failure(project, None, error) }
    }

    pub fn test(project: &Project) -> Self {
        Self::new(project, Kind::Test, None, "This is a test".to_owned(), vec!["Alerts reach you here.".to_owned()])
    }
}

/// When the wait for a batch began, and how many times `overdue_after` has passed since, if it has at all.
pub fn periods_overdue(project: &Project, standing: &Standing) -> Option<(Timestamp, i64)> {
    let since = standing.last_load.map(|(_, ended)| ended).or(standing.first_started_at)?;
    let periods = Timestamp::now().duration_since(since).as_secs() / project.alerts.overdue_after?.as_secs();
    (periods > 0).then_some((since, periods))
}
