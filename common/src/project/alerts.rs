//! `[alerts]`

use std::ops::RangeInclusive;

use glob::Pattern;
use itertools::Itertools;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::{Url, monitoring::web_url, setting::Setting};
use crate::Result;

#[derive(Debug, Default)]
pub struct Alerts {
    pub webhooks: Vec<Url>,
    pub slack: Vec<Url>,
    pub email: Option<Email>,
    /// How long may pass without a published batch.
    pub overdue_after: Option<SignedDuration>,
    pub bounds: Vec<Bound>,
}

#[derive(Clone, Debug)]
pub struct Email {
    pub to: Vec<String>,
    pub from: String,
    pub smtp: Url,
}

#[derive(Debug)]
pub struct Bound {
    /// Absent where the batch as a whole is meant.
    pub tables: Option<Pattern>,
    pub limits: Vec<Limit>,
}

#[derive(Debug)]
pub struct Limit {
    pub measure: Measure,
    pub allowed: RangeInclusive<f64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Measure {
    Inserted,
    Updated,
    Deleted,
    Changed,
    Seconds,
}

impl Measure {
    const ALL: [Self; 5] = [Self::Inserted, Self::Updated, Self::Deleted, Self::Changed, Self::Seconds];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn keys(self) -> [String; 2] {
        ["min", "max"].map(|end| format!("{end}_{}", self.name()))
    }
}

pub(super) fn read(setting: &Setting) -> Result<Alerts> {
    let section = setting.section(&["webhook", "slack", "email", "overdue_after", "bounds"])?;
    let urls = |key| section.optional(key, |it| it.list(web_url)).map(Option::unwrap_or_default);
    Ok(Alerts {
        webhooks: urls("webhook")?,
        slack: urls("slack")?,
        email: section.optional("email", email)?,
        overdue_after: section.optional("overdue_after", duration)?,
        bounds: section.optional("bounds", Setting::entries)?.iter().flatten().map(bound).try_collect()?,
    })
}

fn email(setting: &Setting) -> Result<Email> {
    const ADDRESS: &str = r#""data@example.com""#;
    const SERVER: &str = r#""smtps://user:${SMTP_PASSWORD}@mail.example.com""#;
    let address = |it: &Setting| match it.text()?.trim() {
        text if text.contains('@') && !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => Err(it.must_be("an e-mail address", ADDRESS)),
    };
    let section = setting.section(&["to", "from", "smtp"])?;
    let recipients = section.required("to", ADDRESS)?;
    let to = recipients.list(address)?;
    if to.is_empty() {
        return Err(recipients.must_be("at least one address", ADDRESS));
    }
    Ok(Email {
        to,
        from: address(section.required("from", ADDRESS)?)?,
        smtp: Url::read_service(section.required("smtp", SERVER)?, ["smtps", "smtp"], SERVER)?,
    })
}

fn duration(setting: &Setting) -> Result<SignedDuration> {
    let span = setting.text().ok().and_then(|text| text.trim().parse::<Span>().ok());
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    duration.filter(|it| it.as_secs() > 0).ok_or_else(|| setting.must_be("a length of time", r#""26h" or "2d 2h""#))
}

fn bound(setting: &Setting) -> Result<Bound> {
    let name = setting.key.value;
    let tables = Pattern::new(name).ok().filter(|_| name.contains(['.', '*']));
    if tables.is_none() && name != "batch" {
        let mistake = setting.key.place.mistake(format!("`{name}` is neither `batch` nor a table with its schema"));
        return Err(mistake.remedy(r#"Put a table or a pattern in quotes, as in "erp.orders" or "dw.*"."#));
    }
    let keys = Measure::ALL.map(Measure::keys).concat();
    let section = setting.section(&keys.iter().map(String::as_str).collect_vec())?;
    let number = |it: &Setting| it.as_number().filter(|n| *n >= 0.0).ok_or_else(|| it.must_be("0 or more", "1000"));
    let limit = |measure: Measure| {
        let [min, max] = measure.keys();
        let allowed =
            section.optional(&min, number)?.unwrap_or(0.0)..=section.optional(&max, number)?.unwrap_or(f64::INFINITY);
        if allowed.is_empty() {
            return Err(setting.key.place.mistake(format!("`{min}` is above `{max}`")).remedy("Swap them."));
        }
        Ok(Limit { measure, allowed })
    };
    Ok(Bound { tables, limits: Measure::ALL.into_iter().map(limit).try_collect()? })
}

#[cfg(test)]
mod tests {
    use crate::project::testing::*;

    #[test]
    fn a_length_of_time_may_have_days() {
        let alerts = accepted(&format!("{CUSTOMER}[alerts]\noverdue_after = '1d 2h'")).alerts;
        assert_eq!(alerts.overdue_after.unwrap().as_hours(), 26);
    }

    #[test]
    fn wrong_alerts_are_refused() {
        for (marked, says) in [
            ("slack = »'hooks.example/T0'«", "starts with https://"),
            ("overdue_after = »26«", "a length of time"),
            ("overdue_after = »'-1h'«", "a length of time"),
            ("email = { to = »[]«, from = 'a@b', smtp = '${S}' }", "at least one address"),
            ("email = { to = »'ops'«, from = 'a@b', smtp = '${S}' }", "an e-mail address"),
            ("bounds.»erp«.orders = { max_deleted = 1 }", "in quotes"),
            ("bounds.batch = { »max_second« = 1 }", "`max_seconds`"),
            ("bounds.batch = { max_seconds = »nan« }", "0 or more"),
            ("bounds.»batch« = { min_changed = 2, max_changed = 1 }", "is above"),
        ] {
            refused(&format!("{CUSTOMER}[alerts]\n{marked}"), says);
        }
    }
}
