//! Brings a new model's table into the warehouse schema.

use indoc::formatdoc;
use longshore_common::Literal;

use crate::{model::Model, sql};

/// A table that is moved in misses the schema's default privileges, so it is granted them here.
pub(super) fn move_in(model: &Model) -> String {
    let (table, schema) = (&model.table, &model.table.schema);
    let grants = formatdoc! {"
        declare statement text;
        begin
            for statement in
                select format('grant %s on %s to %s %s', privilege_type, {table},
                              case grantee when 0 then 'public' else grantee::regrole::text end,
                              case when is_grantable then 'with grant option' end)
                from pg_default_acl, aclexplode(defaclacl)
                where defaclnamespace = {schema}::regnamespace and defaclobjtype = 'r'
                  and pg_get_userbyid(defaclrole) = current_user
            loop
                execute statement;
            end loop;
        end",
        table = Literal(&table.to_string()),
        schema = Literal(&schema.to_string()),
    };
    format!(
        "{};\nalter table {} set schema {schema};\ndo {}",
        sql::create_schema(schema),
        model.work_table(),
        Literal(&grants)
    )
}
