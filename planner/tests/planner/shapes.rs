//! The probes and indexes of the usual kinds of model.

use longshore_planner::Plan;

use crate::plan_shop;

fn describe(key: &str, sql: &str) -> String {
    let plan = match plan_shop(key, sql) {
        Plan::Incremental(plan) => plan,
        whole => panic!("{whole:?}"),
    };
    let mut text = format!("{sql}\n\n-- key: {key}; flat: {}\n", plan.flat);
    for (table, columns) in &plan.indexes {
        text += &format!("-- index: {} ({})\n", table.name, columns.join(", "));
    }
    for probe in &plan.probes {
        text += &format!("\n{}\n", probe.sql(&format!("(changed {})", probe.table.name)));
    }
    text
}

macro_rules! shapes {
    ($($name:ident, $key:literal, $sql:literal;)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!(describe($key, $sql));
            });
        }
    )*};
}

shapes! {
    inner_join, "order_id line",
    "select l.order_id, line, total from erp.lines l join erp.orders o on o.order_id = l.order_id where quantity > 0";

    chain_of_left_joins, "order_id",
    "select order_id, nation from erp.orders left join erp.customers using (customer_id) natural left join erp.nations";

    anti_join, "customer_id",
    "select c.* from erp.orders o right join erp.customers c on o.customer_id = c.customer_id where order_id is null";

    grouping, "month nation_id",
    "select date_trunc('month', placed) as month, nation_id, sum(total) from erp.orders o, erp.customers c \
     where o.customer_id = c.customer_id group by month, 2 having count(*) > 1";

    union_of_tables, "kind id",
    "select 'order' as kind, order_id as id from erp.orders union all select 'customer', customer_id from erp.customers";

    cte_used_twice, "customer_id",
    "with spend (id, sum) as (select customer_id, sum(total) from erp.orders group by 1) \
     select customer_id from erp.customers join spend own on own.id = customer_id \
     join spend parent on parent.id = parent_id and parent.sum < own.sum";

    subqueries, "order_id",
    "select order_id, (select name from erp.customers c where c.customer_id = o.customer_id) from erp.orders o \
     where not exists (select from erp.lines where order_id = o.order_id and quantity = 0)";

    not_in, "customer_id",
    "select customer_id from erp.customers where customer_id not in (select customer_id from erp.orders)";

    latest_row_of_each_key, "customer_id",
    "select * from (select *, row_number() over (partition by customer_id order by placed desc) n from erp.orders) o \
     where n = 1";

    lateral_limit, "customer_id",
    "select c.customer_id, o.total from erp.customers c, \
     lateral (select total from erp.orders where customer_id = c.customer_id order by placed limit 1) o";

    awkward_names_and_strings, "Id",
    r#"select ERP."Odd ""One"""."Id" from erp."Odd ""One""" where "a""b" not in ('''''', 'a\', E'\xc3\xa9\'', $x$'$x$)
       and - -größe /* why */ > 0 -- done"#;
}
