use std::fs;

use tempfile::TempDir;

use crate::driver::{Abilities, Driver, Table};

conformance!(Files(TempDir::with_prefix("exports [1] ").unwrap()));

struct Files(TempDir);

impl Driver for Files {
    fn url(&self) -> String {
        self.0.path().display().to_string()
    }

    fn store(&mut self, old: Option<&Table>, new: Option<&Table>) {
        let path = self.0.path().join(format!("{}.csv", new.or(old).unwrap().name));
        let Some(table) = new else { return fs::remove_file(path).unwrap() };
        let header = table.columns.iter().map(|(name, _)| Some(name.clone())).collect();
        let quote = |cell: &Option<String>| {
            cell.as_ref().map_or_else(String::new, |text| format!("\"{}\"", text.replace('"', "\"\"")))
        };
        let lines = [&header]
            .into_iter()
            .chain(&table.rows)
            .map(|row| row.iter().map(quote).collect::<Vec<_>>().join(",") + "\n");
        fs::write(path, lines.collect::<String>()).unwrap();
    }

    fn settings(&self, table: &Table) -> Vec<String> {
        let key: Vec<_> = table.columns[..table.key].iter().map(|(name, _)| name).collect();
        (!key.is_empty()).then(|| format!("key = {key:?}")).into_iter().collect()
    }

    fn password(&self) -> Option<String> {
        None
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            tells_null_from_empty: false,
            holds_nul: true,
            folds_names: true,
            ignores_case: false,
            ignores_trailing_spaces: false,
            cuts_by_rows: true,
        }
    }
}
