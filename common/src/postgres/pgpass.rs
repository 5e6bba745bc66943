//! The password file, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

pub(super) struct PasswordFile(String);

impl PasswordFile {
    /// A file that cannot be used is passed over with a warning, since the server may need no password.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let contents = fs::metadata(path).and_then(|file| match file.permissions().mode() & 0o077 {
            _ if !file.is_file() => Err(io::Error::other("it is not a plain file")),
            0 => fs::read(path),
            _ => Err(io::Error::other("others have access to it; run `chmod 600` on it")),
        });
        let contents =
            contents.inspect_err(|error| tracing::warn!("ignoring the password file {}: {error}", path.display()));
        Some(Self(String::from_utf8_lossy(&contents.ok()?).into_owned()))
    }

    /// The password on the first line that matches host, port, database and user.
    pub(super) fn find(&self, wanted: [&str; 4]) -> Option<String> {
        let password = self.0.lines().filter(|line| !line.starts_with('#')).find_map(|mut line| {
            for value in wanted {
                line = match (line.strip_prefix("*:"), first_field(line)) {
                    (Some(rest), _) => rest,
                    (None, (field, rest)) => rest.filter(|_| field == value)?,
                };
            }
            Some(first_field(line).0)
        });
        password.filter(|password| !password.is_empty())
    }
}

/// The text up to the first unescaped colon, and what follows that colon.
fn first_field(line: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            ':' => return (field, Some(chars.as_str())),
            '\\' => field.push(chars.next().unwrap_or(c)),
            _ => field.push(c),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::PasswordFile;

    #[test]
    fn the_first_matching_line_counts() {
        let lines = [
            r"#db:*:*:*:comment",
            r"db:5432:shop",
            r"\*:*:*:*:star",
            r"\:\:1:*:*:ann:a\:b\\c:rest",
            "db:*:shop:*:one\r",
            "db:*:*:*:two",
        ];
        let file = PasswordFile(lines.join("\n"));
        let find = |host, database| file.find([host, "5432", database, "ann"]);
        assert_eq!(find("db", "shop").as_deref(), Some("one"));
        assert_eq!(find("db", "crm").as_deref(), Some("two"));
        assert_eq!(find("::1", "shop").as_deref(), Some(r"a:b\c"));
        assert_eq!(find("#db", "shop"), None);
    }
}
