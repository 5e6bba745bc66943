//! Files that come, go and change.

use std::fs;

use crate::{folder, gzip, save, set, utf16};

/// Each row has a quoted line break, followed by what looks like a row.
fn tricky_rows(ids: std::ops::Range<u32>) -> String {
    ids.fold("id,note\n".to_owned(), |text, id| text + &format!("{id},\"say \"\"hi\"\"\n{id},\"\"x\"\n"))
}

#[test]
fn plain_packed_and_decoded_files_are_cut_between_records() {
    let story = folder("range_rows = 7");
    for (ids, changes) in [(0..100, "+100"), (30..150, "+50 -30")] {
        let text = tricky_rows(ids.clone());
        save(&story, "a.csv", format!("\u{feff}{text}"));
        save(&story, "b.csv.gz", gzip(&text));
        save(&story, "c.tsv", utf16(&text, u16::to_le_bytes));
        story.run("--workers 3").changed(&format!("shop.a {changes}, shop.b {changes}, shop.c {changes}"));
        let is_whole = "note = e'say \"hi\"\\n' || id || ',\"x'";
        story.expect(
            &format!("select count(distinct id), count(*) from (table shop.a union all table shop.b union all table shop.c) t where {is_whole}"),
            &format!("{} | {}", ids.len(), 3 * ids.len()),
        );
    }
    assert_eq!(story.longshore("check").succeeded().stdout.matches(" ranges").count(), 3);
}

#[test]
fn a_pattern_makes_one_table_of_many_files_and_misses_none() {
    let story = folder("tables.sales = { files = '**/sales_*.csv*', key = ['id'] }");
    save(&story, "notes.txt", "Not a table, \"at all");
    save(&story, ".hidden.csv", "");
    story.refused("", 1, &["no file in", "matches `**/sales_*.csv*`"]);
    save(&story, "sales_1.csv", "id,n\n1,5\n2,6\n");
    save(&story, "2024/Sales_2.csv", "N;Id\n7,5;3\n");
    story.run("").changed("shop.sales +3");
    story.expect("select id, n from shop.sales", "1 | 5.0 \n 2 | 6.0 \n 3 | 7.5");

    save(&story, "sales_1.csv.gz", gzip("id,n\n1,5\n"));
    story.refused("", 1, &["may hold the same rows"]);
    fs::remove_file(story.path("in/sales_1.csv")).unwrap();
    save(&story, "sales_3.csv", "id,n\n2,6\n");
    story.run("").changed("");

    fs::remove_file(story.path("in/sales_3.csv")).unwrap();
    story.refused("", 1, &["sales_3.csv, which held rows of shop.sales, is missing"]);
    story.run("--allow-deletes shop.sales").changed("shop.sales -1");

    save(&story, "sales_4.csv", "id,n,tax\n4,1,2\n");
    story.refused("", 1, &["has no column `tax`, which other files"]);
    set(&story, "tables.sales = { files = '**/sales_*.csv*', key = ['id'], types.tax = 'int' }");
    story.run("").changed("shop.sales +1");
    story.expect("select id, tax from shop.sales", "1 | NULL \n 3 | NULL \n 4 | 2");
}

#[test]
fn a_missing_file_or_folder_stops_the_batch() {
    let story = folder("");
    story.refused("", 1, &["cannot list the folder"]);
    save(&story, "a.csv", "id\n1\n");
    save(&story, "b.csv", "id\n1\n");
    story.run("");
    fs::remove_file(story.path("in/b.csv")).unwrap();
    story.refused("", 1, &["the file of `b` is missing"]);
    story.run("--only shop.a").changed("");
    set(&story, "exclude = ['b']");
    story.run("").changed("");
}

#[test]
fn a_file_that_changes_while_it_is_read_stops_the_batch() {
    let story = folder("range_rows = 7");
    save(&story, "t.csv", tricky_rows(0..50));
    story.run("");
    let tonight = tricky_rows(0..50).replace("hi", "ho");
    for (meanwhile, keeps_time) in
        [(tricky_rows(0..60).replace("hi", "ho"), false), (tonight.replace("ho", "ha"), true)]
    {
        save(&story, "t.csv", &tonight);
        let written = fs::metadata(story.path("in/t.csv")).unwrap().modified().unwrap();
        let obstacle = story.warehouse.connect();
        obstacle.execute("begin; lock longshore.delta_1 in share mode");
        let (before, run) = (story.published(), story.start("run --workers 1"));
        story.warehouse.wait_until_blocked();
        save(&story, "t.csv", meanwhile);
        if keeps_time {
            fs::File::open(story.path("in/t.csv")).unwrap().set_modified(written).unwrap();
        }
        obstacle.execute("commit");
        run.finish().failed(1, &["t.csv changed while it was being read"]);
        assert_eq!(story.published(), before);
    }
}

#[test]
fn an_unchanged_file_is_not_parsed_and_no_edit_passes_for_one() {
    let story = folder("");
    let path = story.path("in/t.csv");
    save(&story, "t.csv", "id,name\n1,oak\n");
    story.run("");
    save(&story, "t.csv", "id,name\n1,oak\n");
    story.run("").changed("").used("shop.t", "changed_rows");
    story.run("--full").changed("").used("shop.t", "all_rows");

    // A file gets its stamp once it is two seconds old.
    let has_stamp = "select bookmark not like '%\"stamp\":null%' from longshore.staged_tables";
    longshore_harness::wait_until("the file has a stamp", || {
        story.run("").used("shop.t", "changed_rows");
        story.warehouse.value(has_stamp) == "t"
    });
    story.run("").changed("").used("shop.t", "changed_rows");
    let written = fs::metadata(&path).unwrap().modified().unwrap();
    save(&story, "t.csv", "id,name\n1,elm\n");
    fs::File::open(&path).unwrap().set_modified(written).unwrap();
    story.run("").changed("shop.t +1 -1");
}

#[test]
fn a_pattern_takes_any_letter_case_and_no_hidden_folder() {
    let story = folder("");
    save(&story, "sales.csv", "id\n1\n");
    story.run("");
    for (name, id) in [("north/Sales.CSV", 2), (".snapshot/sales.csv", 1)] {
        save(&story, name, format!("id\n{id}\n"));
    }
    crate::set(&story, "tables.sales.files = '**/sales.csv'");
    story.run("").changed("shop.sales +1");
}

#[test]
fn a_note_does_not_stand_in_for_a_missing_file() {
    let story = folder("");
    save(&story, "sales.csv", "id\n1\n");
    story.run("");
    std::fs::rename(story.path("in/sales.csv"), story.path("in/sales.txt")).unwrap();
    story.refused("", 1, &["sales", "missing"]);
}
