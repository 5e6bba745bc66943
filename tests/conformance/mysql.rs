use longshore_harness::MySqlDatabase;

use crate::{
    driver::{Abilities, Driver, Table, Type},
    sql::{self, Dialect},
};

conformance!(MySql(MySqlDatabase::new()));

struct MySql(MySqlDatabase);

impl Driver for MySql {
    fn url(&self) -> String {
        self.0.url.clone()
    }

    fn store(&mut self, old: Option<&Table>, new: Option<&Table>) {
        sql::changes(self, old, new).iter().for_each(|statement| self.0.execute(statement));
    }

    fn password(&self) -> Option<String> {
        Some(self.0.password.clone())
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            tells_null_from_empty: true,
            holds_nul: true,
            folds_names: true,
            ignores_case: true,
            ignores_trailing_spaces: true,
            cuts_by_rows: true,
        }
    }
}

impl Dialect for MySql {
    fn name(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn text(&self, value: &str) -> String {
        format!("'{}'", value.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\0"))
    }

    fn sql_type(&self, kind: Type) -> &'static str {
        match kind {
            Type::Int => "int",
            Type::BigInt => "bigint",
            Type::Decimal => "decimal(15,2)",
            Type::Date => "date",
            Type::Timestamp => "datetime(6)",
            Type::Text | Type::Code => "varchar(200)",
        }
    }

    fn retype(&self, column: &str, sql_type: &str) -> String {
        format!("modify {column} {sql_type}")
    }
}
