//! Each kind of failure says what happened and what to do, and publishes nothing.

use longshore_harness::{Database, start_server, story};

use crate::shop::{self, CUSTOMERS, SALES, SOURCE, STAR};

#[test]
fn an_unreachable_server_is_named() {
    let mut server = start_server(&[]);
    let mut story = story!(SOURCE, CUSTOMERS);
    let gone = Database::on(&server);
    server.stop().unwrap();
    story.secrets.push(gone.password.clone());
    let port = server.port().to_string();
    for (variable, who) in [("SHOP_URL", "the source `shop`"), ("WAREHOUSE_URL", "the warehouse")] {
        story.environment.insert(variable, gone.url.clone());
        story.refused("", 1, &[who, "unreachable", &port, "Check that it is running"]);
    }
}

#[test]
fn a_wrong_password_is_reported_and_not_shown() {
    let mut story = story!(SOURCE, CUSTOMERS);
    story.secrets.push("open-sesame".into());
    for (variable, who) in [("SHOP_URL", "the source `shop`"), ("WAREHOUSE_URL", "the warehouse")] {
        story.environment.insert(variable, story.environment[variable].replace(&story.source.password, "open-sesame"));
        story.refused("--json", 1, &[who, "password authentication failed", "Check the user and the password"]);
        story.longshore("check").failed(1, &[who, "password authentication failed"]);
    }
}

#[test]
fn the_most_detailed_log_holds_no_password() {
    let mut story = story!(SOURCE, CUSTOMERS);
    story.environment.insert("LONGSHORE_LOG", "trace".into());
    assert!(story.run("").stderr.contains("create table"));
}

#[test]
fn a_url_that_is_not_set_is_a_mistake_in_the_project() {
    let mut story = story!(SOURCE, CUSTOMERS);
    story.environment.remove("SHOP_URL");
    story.refused("", 2, &["SHOP_URL", "longshore.toml:2:"]);
}

#[test]
fn bad_sql_shows_its_line() {
    let story = story!(SOURCE, "");
    let refuse = |sql: &str, phrases: &[&str]| {
        story.project(&format!("[facts.sales]\nkey = [\"id\"]\nsql = '''\n{sql}'''"));
        story.refused("", 2, phrases);
    };
    refuse("select id,\n  amuont\nfrom shop.orders", &["sales", "\"amuont\" does not exist", "longshore.toml:7:3"]);
    refuse("select id\nfrom shop.orders\nwhere and", &["sales", "syntax error", "longshore.toml:8:7"]);
    refuse("select id\nfrom shop.ordres", &["no table `ordres`", "`orders`", "longshore.toml:7:6"]);
    refuse("select id\nfrom orders", &["SOURCE.TABLE", "longshore.toml:7:6"]);
    refuse("select amount from shop.orders", &["selects no column `id`", "longshore.toml:4:"]);
    refuse("select 1 as id;\nselect 2", &["A model is one SELECT"]);
    refuse("delete from shop.orders returning id", &["sales", "SELECT"]);
}

#[test]
fn a_model_may_not_read_the_warehouse_schema() {
    let story = shop::loaded(&[CUSTOMERS]);
    story.project(&format!("{CUSTOMERS}[facts.copy]\nkey = [\"id\"]\nsql = \"select id from dw.customers\""));
    story.refused("", 2, &["dw.copy", "reads dw.customers"]);
}

#[test]
fn sql_that_fails_on_the_data_names_its_model() {
    let story = shop::loaded(&[CUSTOMERS, &SALES.replace("day, amount", "day, 100 / amount as share")]);
    story.source.execute("update orders set amount = 0 where id = 10");
    story.refused("", 1, &["dw.sales", "division by zero"]);
    story.night("update orders set amount = 4 where id = 10", "").changed("shop.orders ~1, dw.sales ~1");
}

#[test]
fn a_missing_privilege_on_the_source_says_what_to_grant() {
    let mut story = story!(SOURCE, CUSTOMERS);
    let role = shop::new_role(&story);
    shop::connect_as(&mut story, &role, "SHOP_URL");
    story.refused("", 1, &["permission denied", "customers", "GRANT SELECT"]);
    story.source.execute(&format!(
        "grant select on customers to {role}; alter role {role} set default_transaction_read_only = on"
    ));
    story.run("").changed("shop.customers +2, dw.customers +2");
    story.night("insert into customers values (3)", "").used("shop.customers", "changed_rows");
}

#[test]
fn the_warehouse_needs_only_the_right_to_create_schemas() {
    let mut story = story!(SOURCE, &STAR.concat());
    let role = shop::new_role(&story);
    shop::connect_as(&mut story, &role, "WAREHOUSE_URL");
    story.refused("", 1, &["the warehouse", "permission denied", "GRANT"]);
    story.warehouse.execute(&format!("grant create on database {} to {role}", story.warehouse.name));
    story.run("");
    story.night("delete from orders where id = 10", "").changed("shop.orders -1, dw.sales -1, dw.ledger -1");
}

#[test]
fn row_security_is_an_error_and_not_two_deletes() {
    let mut story =
        story!(&format!("{SOURCE} insert into customers values (3); grant select on customers to public"), CUSTOMERS);
    let role = shop::new_role(&story);
    shop::connect_as(&mut story, &role, "SHOP_URL");
    story.run("");
    story
        .source
        .execute("alter table customers enable row level security; create policy one on customers using (id = 1)");
    story.refused("", 1, &["row-level security", "customers", "BYPASSRLS"]);
    story.night(&format!("alter role {role} bypassrls"), "").changed("");
}

#[test]
fn a_repeated_or_null_key_of_a_model_is_shown() {
    let story = story!(
        "create table lines (id int primary key, a int, b int); insert into lines values (1, 1, 1), (2, 7, 2)",
        r#"facts.lines = { key = ["a", "b"], sql = "select a, b, id from shop.lines" }"#
    );
    // First for a table that is being created, then for one that is being changed.
    for _ in 0..2 {
        story.source.execute("insert into lines values (3, 1, 1)");
        story.refused("", 1, &["dw.lines", "(a, b) = (1, 1) 2 times"]);
        story.source.execute("update lines set a = 7, b = null where id = 3");
        story.refused("", 1, &["dw.lines", "(a, b) = (7, NULL)"]);
        story.night("delete from lines where id = 3", "");
        story.expect("select a, b, id from dw.lines", "1 | 1 | 1 \n 7 | 2 | 2");
    }
}
