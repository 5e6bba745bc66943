//! Takes the password out of a URL that is about to be written to a project file.

use regex::{Captures, Regex};

use super::{location::Form, mask::mask, url::VARIABLE};

/// In each, `secret` is the password and `setting` all that goes with it. `start` and `end` stay.
const IN_USER_INFO: &str = r"^(?<start>\w+://[^:/]*)(?<setting>:(?<secret>[^/]*))(?<end>@)";
const IN_PARAMETER: &str = r"(?i)(?<start>[?&])(?<setting>\w*(?:password|pwd)=(?<secret>[^&]*))";
const IN_KEYWORD: &str = r"(?<start>^|\s)(?<setting>\w*password\s*=\s*(?<secret>'(?:\\.|[^'\\])*'|(?:\\.|\S)*))";
const IN_ADO_NET: &str = r#"(?i)(?<start>^|;)(?<setting>\s*(?:password|pwd)\s*=\s*(?<secret>"(?:""|[^"])*"|'(?:''|[^'])*'|\{(?:\}\}|[^}])*\}|[^;]*))"#;

/// The URL to write, and the environment variable that must then hold what was left out. Variables of the project's
/// own start with `prefix`.
pub fn without_password(url: &str, prefix: &str) -> (String, Option<String>) {
    let (url, own) = (url.trim(), format!("{prefix}_PASSWORD"));
    let (patterns, variable): (&[&str], &str) = match Form::of(url) {
        Some(Form::PostgresUrl) => (&[IN_PARAMETER, IN_USER_INFO], "PGPASSWORD"),
        Some(Form::Keywords) => (&[IN_KEYWORD], "PGPASSWORD"),
        Some(Form::MySqlUrl) => (&[IN_PARAMETER, IN_USER_INFO], "MYSQL_PWD"),
        Some(Form::SqlServerUrl) => (&[IN_PARAMETER, IN_USER_INFO], &own),
        Some(Form::AdoNet) => (&[IN_ADO_NET], &own),
        _ => (&[], ""),
    };
    let (mut text, mut had_password) = (url.to_owned(), false);
    let mut replace = |found: &Captures| {
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let (setting, secret) = (part("setting"), part("secret"));
        if VARIABLE.find(secret).is_some_and(|whole| whole.as_str() == secret.trim_matches(['\'', '"'])) {
            return found[0].to_owned();
        }
        had_password = true;
        let name = &setting[..setting.len() - secret.len()];
        let stand_in = if variable == own { format!("{name}${{{own}}}") } else { String::new() };
        [part("start"), &stand_in, part("end")].concat()
    };
    for pattern in patterns {
        text = Regex::new(pattern).expect("the pattern is valid").replace_all(&text, &mut replace).into_owned();
    }
    if text.contains("://") {
        text = text.replace("?&", "?").replace("&&", "&").trim_end_matches(['?', '&']).to_owned();
    }
    // Where `@` or `/` is left unescaped, a part of the password may remain.
    let has_stray_at = text.splitn(4, '/').nth(3).is_some_and(|path| had_password && path.contains('@'));
    if has_stray_at || Form::of(url) != Some(Form::AdoNet) && mask(&format!("{text} ")).trim_end() != text.trim_end() {
        return (format!("${{{prefix}_URL}}"), Some(format!("{prefix}_URL")));
    }
    (text.trim().to_owned(), had_password.then(|| variable.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::without_password;

    #[test]
    fn no_form_of_url_keeps_its_password() {
        for (url, written, variable) in [
            ("postgres://me:pw@db:5432/erp", "postgres://me@db:5432/erp", Some("PGPASSWORD")),
            ("postgres://me@host:p@w@db/erp", "postgres://me@host@db/erp", Some("PGPASSWORD")),
            ("postgres://db/erp?password=pw&sslmode=require", "postgres://db/erp?sslmode=require", Some("PGPASSWORD")),
            ("postgres://me:p/w@db/erp", "${ERP_URL}", Some("ERP_URL")),
            ("postgres://me:p@a/w@db/erp", "${ERP_URL}", Some("ERP_URL")),
            (r"host=db password='p \' w' user=me", "host=db  user=me", Some("PGPASSWORD")),
            ("mysql://me:pw@db/erp", "mysql://me@db/erp", Some("MYSQL_PWD")),
            ("sqlserver://me:pw@db/erp", "sqlserver://me:${ERP_PASSWORD}@db/erp", Some("ERP_PASSWORD")),
            ("sqlserver://me:p/w@db/erp", "${ERP_URL}", Some("ERP_URL")),
            (r#"Server=db;Pwd="p;""w";Uid=me"#, "Server=db;Pwd=${ERP_PASSWORD};Uid=me", Some("ERP_PASSWORD")),
            ("postgres://me:${PW}@db/erp", "postgres://me:${PW}@db/erp", None),
            ("postgres://me@db:5432/erp", "postgres://me@db:5432/erp", None),
            ("${URL}", "${URL}", None),
            ("./exports", "./exports", None),
        ] {
            assert_eq!(without_password(url, "ERP"), (written.to_owned(), variable.map(str::to_owned)), "{url}");
        }
    }
}
