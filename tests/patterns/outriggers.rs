//! Lookups on dimensions: outriggers and parents.

use longshore_harness::{Story, story};

const SOURCE: &str = "
    create table offices (id int primary key, city text, since date);
    create table staff (id int primary key, name text, role text, office int, boss int);
    insert into offices values (1, 'Oslo', '2020-01-01'), (2, 'Rome', '2020-01-01');
    insert into staff values (1, 'Ann', 'chief', 1, null), (2, 'Bo', 'clerk', 1, 1), (3, 'Cy', 'clerk', 2, 2);";
/// The dimension that looks up comes first, as the order in the file must not matter.
const MODELS: &str = r#"
[dimensions.staff]
key = ["id"]
history = ["role", "boss"]
sql = "select * from shop.staff"
lookups.office_key = { dimension = "offices", on = ["office"] }
lookups.boss_key = { dimension = "staff", on = ["boss"] }

[dimensions.offices]
key = ["id"]
surrogate_key = "office_key"
history = ["city"]
effective_from = "since"
sql = "select * from shop.offices"
"#;
const CITIES: &str =
    "select name, role, city from dw.staff left join dw.offices using (office_key) where staff_key > 0";
const BOSSES: &str = "select s.name, s.role, b.id, b.name, b.role
                      from dw.staff s join dw.staff b on b.staff_key = s.boss_key where s.name is not null";

fn firm() -> Story {
    let story = story!(SOURCE, MODELS);
    story.run("--at 2024-03-01");
    story
}

#[test]
fn an_outrigger_is_resolved_as_of_each_versions_start() {
    let story = firm();
    story.night("update offices set city = 'Bern', since = '2024-03-02' where id = 1", "--at 2024-03-02");
    story.night("update staff set role = 'buyer' where id = 2", "--at 2024-03-03");
    story.expect(CITIES, "Ann | chief | Oslo \n Bo | clerk | Oslo \n Bo | buyer | Bern \n Cy | clerk | Rome");
    story.run("--at 2024-03-04 --full").changed("");
}

#[test]
fn a_back_dated_outrigger_re_keys_versions_in_place() {
    let story = firm();
    story.night("update staff set role = 'buyer' where id = 2", "--at 2024-03-03");
    story
        .night("update offices set city = 'Bern', since = '2024-03-02' where id = 1", "--at 2024-03-04")
        .changed("shop.offices ~1, dw.offices ~1, dw.staff ~1");
    story.expect(CITIES, "Ann | chief | Oslo \n Bo | clerk | Oslo \n Bo | buyer | Bern \n Cy | clerk | Rome");
}

#[test]
fn an_overwritten_natural_key_re_keys_every_version() {
    let story = firm();
    story.night("update staff set role = 'buyer' where id = 2", "--at 2024-03-02");
    story.night("update staff set office = 2 where id = 2", "--at 2024-03-03");
    story.expect(&format!("{CITIES} and name = 'Bo'"), "Bo | clerk | Rome \n Bo | buyer | Rome");
}

#[test]
fn a_missing_outrigger_gets_a_placeholder_or_0() {
    for (choice, inferred) in [("placeholder", "7 | t"), ("unknown", "NULL | f")] {
        let story = story!(SOURCE, &MODELS.replace("[\"office\"]", &format!("[\"office\"], missing = '{choice}'")));
        story.run("--at 2024-03-01");
        story.night("insert into staff values (4, 'Di', 'clerk', 7, 1)", "--at 2024-03-02");
        story.expect(
            "select o.id, o.row_is_inferred from dw.staff join dw.offices o using (office_key) where name = 'Di'",
            inferred,
        );
        story.night("insert into offices values (7, 'Cork')", "--at 2024-03-03");
        story.expect(&format!("{CITIES} and name = 'Di'"), "Di | clerk | Cork");
    }
}

#[test]
fn a_parent_may_get_its_version_in_the_same_batch() {
    let story = firm();
    story
        .night("update staff set role = case id when 2 then 'buyer' else 'driver' end where id > 1", "--at 2024-03-02");
    story.expect(
        BOSSES,
        "Ann | chief  | NULL | NULL | NULL
         Bo  | clerk  | 1    | Ann  | chief
         Bo  | buyer  | 1    | Ann  | chief
         Cy  | clerk  | 2    | Bo   | clerk
         Cy  | driver | 2    | Bo   | buyer",
    );
}

#[test]
fn a_parent_may_be_new_missing_or_the_member_itself() {
    let story = firm();
    let newcomers = format!("{BOSSES} and s.id between 4 and 6");
    story.night(
        "insert into staff values (4, 'Di', 'clerk', 1, 5), (5, 'Ed', 'owner', 1, 5), (6, 'Fay', 'clerk', 1, 9)",
        "--at 2024-03-02",
    );
    let known = "Di | clerk | 5 | Ed | owner \n Ed | owner | 5 | Ed | owner";
    story.expect(&newcomers, &format!("{known} \n Fay | clerk | 9 | NULL | NULL"));
    story.expect("select boss_key, office_key from dw.staff where staff_key = 0 or row_is_inferred", "0 | 0 \n 0 | 0");

    story.night("insert into staff values (9, 'Gus', 'buyer', 2, 1)", "--at 2024-03-03");
    story.expect(&newcomers, &format!("{known} \n Fay | clerk | 9 | Gus | buyer"));
    story.expect(&format!("{BOSSES} and s.id = 9"), "Gus | buyer | 1 | Ann | chief");
}

#[test]
fn a_child_follows_when_its_parents_version_is_amended_away() {
    let story = firm();
    story.night("update staff set role = 'buyer' where id > 1", "--at 2024-03-02");
    story.night("update staff set role = 'clerk' where id = 2", "--at 2024-03-02");
    story.expect(&format!("{BOSSES} and s.id = 3"), "Cy | clerk | 2 | Bo | clerk \n Cy | buyer | 2 | Bo | clerk");
}
