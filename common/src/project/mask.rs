//! Hides passwords in text that an error may show. The text need not parse, so in doubt too much is hidden.

use std::sync::LazyLock;

use regex::Regex;

use super::url::VARIABLE;

/// In each pattern the one group is the secret.
static SECRETS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        // In a URL, up to the line's last `@`: people leave `@`, `/` and quotes unescaped.
        r"://[^:\n]*:((?:\\\r?\n|.)*)@",
        // In a URL that breaks off before its `@`: what follows the colon and is no port.
        r#"://[^:@/\[\n]*:(\d*[^\d\s/?,"'@$][^"@\r\n]*)"#,
        // In a URL whose scheme is missing or mistyped.
        r"(?i)\b(?:url|smtp)\b[^:\n]*:((?:[^/\n]|/[^/\n]).*)@",
        // A webhook's secret is its path or its query.
        r#"(?i)https?://[^/?\s"']*[/?]([^\s"']*)"#,
        // The same, where its scheme is missing.
        r#"(?i)\b(?:slack|webhook|openlineage)\s*=[^/?\n]*[/?]([^/\s"'][^\s"']*)"#,
        // After a keyword, the rest of the line, unless the value is just a variable.
        r#"(?i)(?:password|passwd|pwd)["']?\s*=\s*(?:'\$\{\w+\}'|\$\{\w+\}[\s"&]|((?:\\\r?\n|.)*[^"\s]))"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// Every byte of a secret becomes `*`, so offsets and line numbers hold. `${NAME}` stays readable.
pub(super) fn mask(text: &str) -> String {
    let mut masked = text.as_bytes().to_vec();
    for secret in SECRETS.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|found| found.get(1)) {
        let bytes = &mut masked[secret.range()];
        bytes.iter_mut().filter(|byte| !b"\r\n".contains(byte)).for_each(|byte| *byte = b'*');
        for variable in VARIABLE.find_iter(secret.as_str()) {
            bytes[variable.range()].copy_from_slice(variable.as_str().as_bytes());
        }
    }
    String::from_utf8(masked).expect("only whole characters are replaced")
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn passwords_are_hidden_byte_for_byte() {
        for (text, expected) in [
            (r#"url = "postgres://me:pw@db/dw""#, r#"url = "postgres://me:**@db/dw""#),
            (r#"url = "postgres://me:p@/ö #@db""#, r#"url = "postgres://me:*******@db""#),
            (r#"url = "postgres://me:x${PW}@db""#, r#"url = "postgres://me:*${PW}@db""#),
            (r#"url = "postgres://me:1pw"#, r#"url = "postgres://me:***"#),
            (r#"url = "me:pw@db""#, r#"url = "me:**@db""#),
            ("# was mysql://me:pw@db\r\n", "# was mysql://me:**@db\r\n"),
            ("postgres://me:pw\\\n@db", "postgres://me:***\n@db"),
            (r#"url = "postgres://db?password=pw""#, r#"url = "postgres://db?password=**""#),
            ("url = \"host=db password = 'a b'\"\r\nx", "url = \"host=db password = *****\"\r\nx"),
            ("slack = 'https://hooks.example/T0/B0'", "slack = 'https://hooks.example/*****'"),
            ("slack = 'hooks.example/T0/B0'", "slack = 'hooks.example/*****'"),
            ("smtp = 'me:pw@mail'", "smtp = 'me:**@mail'"),
            ("Server=db;PWD=pw", "Server=db;PWD=**"),
            (r#"password = "pw""#, r#"password = ***""#),
        ] {
            assert_eq!(mask(text), expected);
        }
    }

    #[test]
    fn text_without_a_secret_is_left_alone() {
        for text in [
            r#"url = "postgres://me@db:5432/dw""#,
            r#"url = "postgres://[::1]:5432/dw""#,
            r#"url = "postgres://me:${PW}@db:${PORT}/dw""#,
            r#"url = "password=${PW} host=db""#,
            "select tags::jsonb @> '[1]', password from erp.users",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
