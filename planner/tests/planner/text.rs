//! What is read from the text alone.

use longshore_planner::{functions, mentions, single_statement};

fn mentioned(sql: &str) -> Vec<String> {
    let describe = |mention: longshore_planner::Mention| {
        let doubt = if mention.certain { "" } else { "?" };
        format!("{} {}.{}{doubt}", &sql[mention.schema_span], mention.table.schema, mention.table.name)
    };
    mentions(sql).into_iter().map(describe).collect()
}

#[test]
fn tables_are_told_from_columns_functions_and_strings() {
    let sql = "select 'größe erp.x', o.id, erp.a.id, \"Erp\".b.*, erp.f(1) -- erp.y\r\n\
               from ERP.A, \"Erp\" . b, db.crm.c o where exists (select from erp.\"D\")";
    assert_eq!(mentioned(sql), ["erp erp.a", "\"Erp\" Erp.b", "ERP erp.a", "\"Erp\" Erp.b", "crm crm.c", "erp erp.D"]);
}

#[test]
fn mentions_in_unparsed_sql_are_uncertain() {
    assert_eq!(mentioned("select o.id from erp.orders o where where where"), ["o o.id?", "erp erp.orders?"]);
}

#[test]
fn long_names_are_cut_between_characters() {
    assert_eq!(mentions(&format!("select from erp.{}", "ö".repeat(40)))[0].table.name, "ö".repeat(31));
}

#[test]
fn a_statement_loses_its_ending() {
    assert_eq!(single_statement("select ';)', $$;$$ -- one\n; /* two */ ;"), Ok("select ';)', $$;$$"));
}

#[test]
fn anything_but_one_statement_is_refused_at_its_place() {
    for (sql, offset) in
        [("select 'ö'; drop", 13), ("select 1) x, (select 2", 8), ("select (1", 7), ("select 'a", 7), ("--", 0)]
    {
        assert_eq!(single_statement(sql).map_err(|(offset, _)| offset), Err(offset), "{sql}");
    }
}

#[test]
fn functions_include_those_that_a_dot_could_call() {
    assert_eq!(Vec::from_iter(functions("select Lower(a), s.\"F\" (b), o.tax, 'g()'")), ["F", "lower", "tax"]);
}
