use longshore_harness::{MySqlDatabase, story};

macro_rules! example {
    ($name:literal) => {
        include_str!(concat!("../../examples/three-sources/", $name))
    };
}

#[test]
fn three_kinds_of_source_feed_one_dimension() {
    let (mut story, webshop) = (story!(example!("erp.sql"), ""), MySqlDatabase::new());
    webshop.execute(example!("webshop.sql"));
    story.environment.extend([("ERP_URL", story.source.url.clone()), ("WEBSHOP_URL", webshop.url.clone())]);
    story.secrets.push(webshop.password.clone());
    story.write("longshore.toml", example!("longshore.toml"));
    let limits = example!("exports/Credit Limits.csv");
    story.write("exports/Credit Limits.csv", limits);

    story
        .longshore("run --at 2024-06-01")
        .succeeded()
        .printed(&["webshop.accounts.last_login 1 a date that no calendar has"]);
    story.expect(
        "select customer_no, name, tier, last_login, credit_limit, reviewed_on from dw.dim_customer where name is not null",
        "00501 | Harbour Café | plus  | 2024-05-02 09:30:00 | 12500.00 | 2024-01-15
         00742 | North Bakery | NULL  | NULL                | 800.50   | 2024-02-01
         K1001 | Quay Books   | basic | NULL                | NULL     | NULL",
    );

    webshop.execute("update Accounts set Tier = 'plus' where CustomerNo = 'K1001'");
    story.write("exports/Credit Limits.csv", &limits.replace("800,50", "1.000"));
    story
        .night("update customers set city = 'Hamburg' where customer_no = '00501'", "--at 2024-06-02")
        .changed("erp.customers ~1, webshop.accounts ~1, finance.credit_limits ~1, dw.dim_customer ~3");
    story.expect(
        "select customer_no, city, tier, credit_limit, row_is_current from dw.dim_customer where name is not null",
        "00501 | Bremen  | plus  | 12500.00 | f
         00501 | Hamburg | plus  | 12500.00 | t
         00742 | Kiel    | NULL  | 800.50   | f
         00742 | Kiel    | NULL  | 1000.00  | t
         K1001 | Lübeck  | basic | NULL     | f
         K1001 | Lübeck  | plus  | NULL     | t",
    );
}
