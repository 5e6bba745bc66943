//! `rollback`

use crate::{
    NIGHT, WAYS, loaded,
    shop::{self, CUSTOMER_VERSIONS},
};

#[test]
fn the_next_run_picks_up_from_there_with_new_numbers_and_keys() {
    for way in WAYS {
        let story = loaded(way, "");
        let first = story.contents();
        story.night(NIGHT, "--at 2024-01-03");
        story.longshore("rollback").succeeded().printed(&["Undid batch 2", "as it was after batch 1"]);
        story.expect_contents(&first, way);
        story.longshore("status").succeeded().printed(&["rolled back"]);
        story.longshore("rollback --to 1").succeeded().printed(&["already at batch 1"]);

        let again = story.run("--at 2024-01-02");
        again.used("shop.orders", "changed_rows").used("dw.sales", "affected_keys");
        assert_eq!(again.json()["batch"], 3);
        story.expect_staged("orders");
        story.expect(
            CUSTOMER_VERSIONS,
            "1 | 1 | Ann  | Oslo | -infinity  | 2024-01-02 | f
             2 | 2 | Bob  | Rome | -infinity  | infinity   | t
             5 | 1 | Ann  | Bern | 2024-01-02 | infinity   | t
             6 | 9 | NULL | NULL | -infinity  | infinity   | t",
        );
    }
}

#[test]
fn it_reaches_back_as_far_as_keep_batches() {
    for way in WAYS {
        let story = loaded(way, "warehouse.keep_batches = 2");
        story.longshore("rollback").failed(2, &["nothing is kept from before batch 1"]);
        let mut states = Vec::new();
        for _ in 2..=5 {
            story.night("update orders set amount = amount + 1", "");
            states.push(story.contents());
        }
        story.longshore("rollback --to 2").failed(2, &["further back", "takes 3, 4"]);
        story.longshore("rollback --to 9").failed(2, &["not among the published"]);
        let undone = story.longshore("rollback --to 3 --json").succeeded().json();
        assert_eq!(undone.to_string(), r#"{"batch":3,"lost":[],"undone":[4,5]}"#);
        story.expect_contents(&states[1], way);
        story.longshore("rollback").failed(2, &["nothing is kept from before batch 3"]);
        story.expect(
            "select (select count(*) from pg_tables where schemaname = 'longshore_undo'), count(*)
             from longshore.partitions where to_batch is not null",
            "0 | 0",
        );
    }
}

#[test]
fn it_needs_no_source_and_is_refused_while_a_batch_runs() {
    let mut story = loaded("merge", "");
    story.source.execute(NIGHT);
    let hold = shop::hold_publishing(&story);
    let run = story.start("run");
    story.warehouse.wait_until_blocked();
    story.longshore("rollback --to 1").failed(1, &["batch 2 is running"]);
    drop(hold);
    run.finish().succeeded();
    story.environment.remove("SHOP_URL");
    story.longshore("rollback").succeeded();
    story.expect("select id, amount from shop.orders", "10 | 5 \n 11 | 7");
}

#[test]
fn foreign_keys_of_users_hold_throughout() {
    let story = loaded("merge", "");
    let first = story.contents();
    story.warehouse.execute(
        "alter table dw.sales add foreign key (customer_key) references dw.customers;
         create table notes (customer_key bigint references dw.customers on delete cascade); insert into notes values (1), (2)",
    );
    story.night(NIGHT, "--at 2024-01-02");
    story.longshore("rollback").succeeded();
    story.expect_contents(&first, "rolled back");
    story.expect("select count(*) from notes", "2");
}

#[test]
fn tables_and_models_that_came_later_are_emptied_and_load_again() {
    for way in WAYS {
        let story = loaded(way, "");
        let first = story.contents();
        let items = "[dimensions.items]\nkey = ['id']\nsql = 'select * from shop.items'\n
                     [aggregates.names]\nkey = ['name']\nsql = 'select name, count(*) from dw.items group by 1'\n[facts.sales]";
        story.edit("[facts.sales]", items);
        story.night("create table items (id int primary key, name text); insert into items values (1, 'oak')", "");
        story.warehouse.execute("create view mine as select name from dw.items join shop.items using (id, name)");
        story.longshore("rollback").succeeded();
        story.expect_contents(&first, way);

        story.edit("key = ['id']\nsql = 'select *", "key = ['name']\nsql = 'select id::text::int8 as id, name");
        story.run("").changed("shop.items +1, dw.items +1, dw.names +2");
        story.expect("table mine", "oak");
        story.night("insert into items values (2, 'elm')", "").changed("shop.items +1, dw.items +1, dw.names +1");
        story.longshore("rollback --to 1").succeeded();
        story.expect_contents(&first, way);
    }
}

#[test]
fn a_dropped_table_is_reported_and_the_others_go_back() {
    let story = loaded("merge", "");
    story.night(NIGHT, "");
    story.warehouse.execute("drop table dw.ledger cascade");
    story.longshore("rollback").succeeded().printed(&["dw.ledger was dropped", "longshore rebuild dw.ledger"]);
    story.expect("select id, amount from dw.sales", "10 | 5 \n 11 | 7");
}
