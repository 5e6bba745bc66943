//! What is the user's in the warehouse stays theirs, and what is Longshore's stays tidy.

use longshore_harness::story;

use crate::shop::{self, CUSTOMERS, SALES, SOURCE, STAR};

#[test]
fn a_foreign_table_of_the_same_name_is_never_touched() {
    let story = story!(SOURCE, &STAR.concat());
    story.warehouse.execute("create schema dw; create schema shop");
    for name in ["dw.sales", "dw.ledger_current", "shop.orders"] {
        story.warehouse.execute(&format!("create table {name} as select 'mine' as whose"));
        story.refused("", 1, &[&format!("already has {name}, which Longshore did not create")]);
        story.expect(&format!("table {name}"), "mine");
        story.warehouse.execute(&format!("drop table {name}"));
    }
    story.run("");
    story.warehouse.execute("alter table dw.sales rename to old_sales; create table dw.sales as table dw.old_sales");
    story.source.execute("update orders set amount = 0");
    story.refused("", 1, &["already has dw.sales"]);
}

#[test]
fn a_newer_format_is_refused() {
    let story = shop::loaded(&[CUSTOMERS]);
    story.warehouse.execute("update longshore.state set format = 99");
    story.refused("", 1, &["format 99", "Upgrade Longshore"]);
    for command in ["check", "status"] {
        story.longshore(command).failed(1, &["format 99"]);
    }
}

#[test]
fn new_tables_get_the_schemas_default_privileges() {
    let story = story!(SOURCE, &[CUSTOMERS, SALES].concat());
    let role = shop::new_role(&story);
    story.warehouse.execute(&format!(
        "create schema dw; grant usage on schema dw to {role}; alter default privileges in schema dw grant select on tables to {role}"
    ));
    story.run("");
    story.project(&STAR.concat());
    story.run("");
    story.warehouse.execute(&format!("set role {role}"));
    story.expect("select count(*) from dw.customers, dw.sales, dw.sales_current, dw.ledger, dw.ledger_current", "48");
}

#[test]
fn views_grants_comments_and_indexes_survive_loads_and_widening() {
    let story = shop::loaded(STAR);
    let role = shop::new_role(&story);
    story.warehouse.execute(&format!(
        "create view large with (security_barrier) as select id, amount from dw.sales_current where amount > 5;
         create view total as select sum(amount) from large; create view raw as select id, amount from shop.orders;
         alter view raw owner to {role}; grant select on dw.sales, dw.sales_current, shop.orders, total to {role};
         grant select (id) on large to {role} with grant option;
         comment on view large is 'Big'; comment on column large.amount is 'It''s net'; comment on column dw.sales.amount is 'Net';
         create index mine on dw.sales (amount)"
    ));
    let attachments = || {
        story.warehouse.rows(
            "select c.oid::regclass::text, relowner, relacl, reloptions, obj_description(c.oid), attname, attacl, col_description(c.oid, attnum)
             from pg_class c join pg_attribute on attrelid = c.oid and attname in ('id', 'amount')
             where relnamespace::regnamespace::text in ('public', 'dw', 'shop') order by 1, attname",
        )
    };
    let before = attachments();
    story.night("update orders set amount = 6 where id = 10", "");
    story.edit("day, amount", "day, amount, 1 as one");
    story.night("alter table orders alter amount type bigint; update orders set amount = 3000000000 where id = 10", "");
    assert_eq!(attachments(), before);
    story.expect(
        &format!("set role {role}; select sum, amount from total, raw where id = 10"),
        "3000000007 | 3000000000",
    );
}

#[test]
fn a_users_own_column_on_a_fact_keeps_its_values() {
    let story = shop::loaded(STAR);
    story.warehouse.execute("alter table dw.sales add remark text; update dw.sales set remark = 'seen'");
    story.night("update orders set amount = 6 where id = 10; insert into orders values (12)", "");
    story.expect("select id, amount, remark from dw.sales", "10 | 6 | seen \n 11 | 7 | seen \n 12 | NULL | NULL");
}

#[test]
fn before_images_are_kept_for_keep_batches() {
    let story = shop::loaded(&["warehouse.keep_batches = 2", CUSTOMERS, SALES]);
    let images = "select schemaname, tablename from pg_tables where schemaname in ('longshore_undo', 'longshore_work')";
    story.night("update orders set amount = 6 where id = 10; insert into orders values (12, 1)", "");
    story.expect("select id, amount, batch_execution_id from longshore_undo.batch_2_model_2", "10 | 5 | 1");
    story.night("delete from orders where id = 12", "");
    story.expect(images, "longshore_undo | batch_2_model_2 \n longshore_undo | batch_3_model_2");
    story.night("update customers set name = 'Anne'", "");
    story.expect(images, "longshore_undo | batch_3_model_2 \n longshore_undo | batch_4_model_1");
}

#[test]
fn one_database_can_be_both_source_and_warehouse() {
    let mut story = story!(SOURCE, &STAR.concat());
    story.environment.insert("WAREHOUSE_URL", story.source.url.clone());
    story.run("");
    story.night("delete from orders where id = 10", "").changed("shop.orders -1, dw.sales -1, dw.ledger -1");
    story.source.expect("select id from dw.sales_current", "11");
}
