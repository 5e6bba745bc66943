"""Replaces the warehouse's schema `raw` with a fresh copy of the source."""

import os

import dlt
from dlt.sources.sql_database import sql_database


def url_from(variable: str) -> str:
    """SQLAlchemy knows only the longer name of PostgreSQL's scheme, and must be told MySQL's driver."""
    return os.environ[variable].replace("postgres://", "postgresql://").replace("mysql://", "mysql+pymysql://")


def main() -> None:
    source = sql_database(url_from("ERP_URL"), backend="connectorx")
    warehouse = dlt.destinations.postgres(url_from("WAREHOUSE_URL"), create_indexes=False)
    pipeline = dlt.pipeline("erp", destination=warehouse, dataset_name="raw")
    pipeline.run(source.parallelize(), write_disposition="replace", loader_file_format="parquet")


if __name__ == "__main__":
    main()
