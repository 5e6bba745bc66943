//! Finds an installed PostgreSQL server that is new enough.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, iter};

const CHOICE: &str = "LONGSHORE_PG_BIN";
const OLDEST_MAJOR: u32 = 15;

/// The folder of the server binaries: `LONGSHORE_PG_BIN`, else the one on `PATH` or named by `pg_config`, else the
/// newest that the system's packages installed.
pub fn bin_dir() -> io::Result<PathBuf> {
    if let Some(chosen) = env::var_os(CHOICE).filter(|chosen| !chosen.is_empty()) {
        return fs::canonicalize(&chosen).ok().filter(|dir| is_usable(dir)).ok_or_else(|| {
            not_found(format!(
                "{CHOICE} is {}, which holds no PostgreSQL server of version {OLDEST_MAJOR} or later. \
                 Set it to the folder of `initdb` and `postgres`, or unset it.",
                chosen.display()
            ))
        });
    }
    let mut candidates = on_path()
        .into_iter()
        .chain(iter::once_with(from_pg_config).flatten())
        .chain(iter::once_with(packaged).flatten());
    candidates.find(|dir| is_usable(dir)).ok_or_else(|| {
        not_found(format!(
            "no PostgreSQL server of version {OLDEST_MAJOR} or later is installed. Install one (`apt-get install \
             postgresql`, `dnf install postgresql-server` or `brew install postgresql`), or set {CHOICE} to the \
             folder of its binaries."
        ))
    })
}

fn not_found(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, message)
}

/// Links are followed, because often only some of the binaries are linked into `PATH`.
fn on_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter_map(|dir| Some(fs::canonicalize(dir.join("initdb")).ok()?.parent()?.to_owned()))
        .collect()
}

fn from_pg_config() -> Option<PathBuf> {
    ask(Path::new("pg_config"), "--bindir").map(PathBuf::from)
}

/// The newest installation in Debian's or Red Hat's layout.
fn packaged() -> Option<PathBuf> {
    [("/usr/lib/postgresql", ""), ("/usr", "pgsql-")]
        .into_iter()
        .flat_map(|(parent, prefix)| {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        })
        .map(|entry| entry.path().join("bin"))
        .max_by_key(|dir| installed_major(dir))
}

fn is_usable(dir: &Path) -> bool {
    dir.join("initdb").is_file() && installed_major(dir).is_some_and(|major| major >= OLDEST_MAJOR)
}

fn installed_major(dir: &Path) -> Option<u32> {
    major_of(&ask(&dir.join("postgres"), "--version")?)
}

fn major_of(version: &str) -> Option<u32> {
    version.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

fn ask(program: &Path, option: &str) -> Option<String> {
    let output = Command::new(program).arg(option).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::major_of;

    #[test]
    fn reads_the_major_version() {
        assert_eq!(major_of("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)"), Some(15));
        assert_eq!(major_of("postgres (PostgreSQL) 18beta1"), Some(18));
        assert_eq!(major_of("postgres (PostgreSQL) 9.6.24"), Some(9));
        assert_eq!(major_of("something else"), None);
    }
}
