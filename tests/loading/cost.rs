//! A night costs what changed.

use longshore_harness::story;

use crate::shop::{self, CUSTOMERS, LEDGER, SALES};

#[test]
fn a_model_is_skipped_when_none_of_its_tables_changed() {
    let ranks = r#"[facts.ranks]
        key = ["id"]
        sql = "select id, rank() over (order by amount) from shop.orders""#;
    let story = shop::loaded(&[CUSTOMERS, ranks]);
    story
        .night("update customers set name = 'Anne'", "")
        .used("dw.customers", "affected_keys")
        .used("dw.ranks", "skipped");
    story
        .night("update orders set amount = 9 where id = 10", "")
        .changed("shop.orders ~1, dw.ranks ~2")
        .used("dw.customers", "skipped")
        .used("dw.ranks", "whole_query");
}

#[test]
fn an_ordinary_night_scans_no_large_table() {
    let totals = r#"[facts.totals]
        key = ["id"]
        sql = """select c.id, name, sum(amount) from shop.customers c left join shop.orders o on o.customer = c.id
                 group by c.id, name""""#;
    let story = story!(
        "create table customers as select id, 'Ann' as name, 'Oslo' as city from generate_series(1, 30000) id;
         create table orders as
         select id, id % 30010 + 1 as customer, date '2023-01-01' + id % 365 as day, 1 as amount from generate_series(1, 100000) id;
         alter table customers add primary key (id); alter table orders add primary key (id)",
        &[CUSTOMERS, &SALES.replace("[\"customer\"]", "[\"customer\"], missing = \"unknown\""), LEDGER, totals].concat()
    );
    story.run("--at 2024-01-01");
    // A session reports its statistics when it ends.
    story.warehouse.wait_until_idle();
    story.warehouse.execute("select pg_stat_reset()");
    let changes = "
        update customers set city = 'Bern' where id % 1000 = 0; update customers set name = 'Bo' where id % 1000 = 1;
        insert into customers values (30001, 'Late', 'Rome');
        update orders set amount = 2 where id % 1000 = 2; delete from orders where id % 5000 = 3;
        insert into orders select 100000 + n, n * 1000, '2024-01-02', 1 from generate_series(1, 40) n";
    story.night(changes, "--at 2024-01-02").used("dw.sales", "affected_keys").used("dw.totals", "affected_keys");
    story.warehouse.wait_until_idle();
    story.expect(
        "select relid::regclass, seq_tup_read, idx_tup_fetch from pg_stat_user_tables where seq_tup_read + coalesce(idx_tup_fetch, 0) > 10000",
        "",
    );
    story.expect("select n_tup_ins, n_tup_upd from pg_stat_user_tables where relid = 'dw.sales'::regclass", "40 | 123");
}

#[test]
fn the_index_stays_small_and_right_over_thirty_nights() {
    let story =
        shop::staged("create table t (id int primary key, n int); insert into t select generate_series(1, 1000), 0");
    for night in 1..=30 {
        let changes = format!(
            "update t set n = n + 1 where id % 100 = 50; delete from t where id = {night}; insert into t values (-{night}, 0)"
        );
        story.night(&changes, "").changed("shop.t +1 ~10 -1").used("shop.t", "changed_rows");
    }
    story.expect_staged("t");
    story.project(&format!("warehouse.keep_batches = 0\n{}", shop::STAGE_ALL));
    story.run("");
    story.expect("select count(*) < 25, count(*) filter (where not is_patch) from longshore.range_indexes", "t | 1");
    story.run("--full").changed("");
}
