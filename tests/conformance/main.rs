//! What every kind of source must do. A kind joins with a [`driver::Driver`] and one line of `conformance!`.

/// Runs the whole suite, each test with a new driver.
macro_rules! conformance {
    ($driver:expr) => {
        conformance!(
            $driver;
            rows_are_inserted_updated_and_deleted,
            every_small_difference_is_a_change,
            keys_of_several_columns_are_kept_apart,
            equal_rows_without_a_key_are_counted,
            text_keys_in_many_ranges_are_each_read_once,
            only_changed_rows_reach_the_warehouse,
            columns_are_added_widened_and_dropped,
            awkward_names_are_loaded,
            keys_join_and_look_up_as_in_the_source,
            a_nul_is_replaced_and_counted,
            a_table_that_empties_or_vanishes_stops_the_batch,
            excluded_columns_are_not_staged,
            random_nights_leave_staging_equal_to_the_source
        );
    };
    ($driver:expr; $($test:ident),*) => {
        $(
            #[test]
            fn $test() {
                crate::suite::$test(crate::trial::Trial::new($driver));
            }
        )*
    };
}

mod driver;
mod files;
mod mysql;
mod postgres;
mod postgres_log;
mod sql;
mod sqlserver;
mod suite;
mod trial;
