//! What Longshore adds to tiberius in reading TPC-H's `lineitem`, and the memory that loading it takes.
//!
//! The stand-in replays replies that it has already encoded, without TLS, so the client is what is timed.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;
use futures::TryStreamExt;
use longshore_common::TableName;
use longshore_sources::sqlserver::{Settings, SqlServer};
use longshore_sources::{Source, Survey, Wanted};
use longshore_tds::{DATABASE, PASSWORD, Server, USER};
use tempfile::NamedTempFile;
use tiberius::{AuthMethod, Client, Config};
use tokio::net::TcpStream;
use tokio_util::compat::TokioAsyncWriteCompatExt;
use tpchgen::generators::LineItemGenerator;

use crate::database::Database;
use crate::report::{Sample, print_table, ratio, seconds};
use crate::rig::Rig;
use crate::{longshore, memory};

const TARGET: f64 = 1.5;
const RANGE_ROWS: u64 = 250_000;

/// In the order of the generator's, but with the key first.
const COLUMNS: [(&str, &str); 16] = [
    ("l_orderkey", "bigint"),
    ("l_linenumber", "int"),
    ("l_suppkey", "int"),
    ("l_partkey", "int"),
    ("l_quantity", "decimal(15,2)"),
    ("l_extendedprice", "money"),
    ("l_discount", "decimal(15,2)"),
    ("l_tax", "decimal(15,2)"),
    ("l_returnflag", "char(1)"),
    ("l_linestatus", "char(1)"),
    ("l_shipdate", "date"),
    ("l_commitdate", "datetime"),
    ("l_receiptdate", "datetime2"),
    ("l_shipinstruct", "varchar(25)"),
    ("l_shipmode", "varchar(10)"),
    ("l_comment", "nvarchar(44)"),
];

#[derive(Args)]
#[group(id = "sqlserver")]
pub struct Options {
    /// The TPC-H scale; 1 is 6 million lines, which the stand-in holds in memory
    #[arg(long, default_value = "0.1", value_parser = crate::factor)]
    scale: f64,
}

pub fn run(rig: &Rig, options: &Options) -> Result<()> {
    let (server, count) = serve_lines(options.scale);
    let url = format!("{}?Encrypt=disable", server.bare_url());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut rows = Vec::new();
    for (allows_snapshots, label) in [(false, "Without snapshots"), (true, "With snapshots")] {
        server.state().database.allows_snapshots = allows_snapshots;
        server.state().replies = Some(Default::default());
        let [ours, alone] = runtime.block_on(race(rig, &server, &url, count))?.map(|sample| sample.seconds);
        let verdict = format!("{TARGET}×, {}", if ours <= TARGET * alone { "met" } else { "MISSED" });
        let peak = load(rig, &url)?.memory_cells().collect();
        rows.push(vec![label.to_owned(), seconds(alone), seconds(ours), ratio(ours / alone), verdict, peak]);
    }
    let title = format!("{count} lines from a stand-in for SQL Server, on one thread, median of {}", rig.options.runs);
    print_table(
        &title,
        &["Database", "tiberius alone", "To COPY buffers", "Ratio", "Target", "Peak memory of a run"],
        rows,
    );
    Ok(())
}

fn serve_lines(scale: f64) -> (Server, usize) {
    let lines: Vec<_> = LineItemGenerator::new(scale, 1, 1).iter().map(|line| line.to_string()).collect();
    let rows = lines.iter().map(|line| {
        let mut cells: Vec<_> = line.split('|').map(Some).collect();
        cells.swap(1, 3);
        cells
    });
    let server = Server::start();
    server.state().database.store("lineitem", &COLUMNS, 2, rows);
    (server, lines.len())
}

async fn race(rig: &Rig, server: &Server, url: &str, count: usize) -> Result<[Sample; 2]> {
    let source = SqlServer::connect(&Settings::parse(url)?).await?;
    let wanted = Wanted { range_rows: RANGE_ROWS, ..Wanted::new(TableName::new("dbo", "lineitem")) };
    let survey = source.survey(&[wanted]).await?.remove(0);
    server.state().batches.clear();
    encode(&source, &survey).await?;
    let queries: Vec<_> = server.state().batches.iter().filter(|it| it.starts_with("select")).cloned().collect();

    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..rig.options.runs.get() {
        samples[0].push(timed(encode(&source, &survey), count).await?);
        samples[1].push(timed(drain(server, &queries), count).await?);
    }
    Ok(samples.map(|samples| Sample::summary(&samples)))
}

async fn timed(read: impl Future<Output = Result<usize>>, count: usize) -> Result<Sample> {
    let start = Instant::now();
    ensure!(read.await? == count, "rows are missing");
    Ok(Sample::of_rival(start.elapsed().as_secs_f64()))
}

async fn encode(source: &SqlServer, survey: &Survey) -> Result<usize> {
    let mut count = 0;
    for range in &survey.ranges {
        source.enter(&[&range.recipe]).await?;
        let mut runs = source.rows(&range.recipe, &survey.columns, None).await?;
        while let Some(rows) = runs.try_next().await? {
            count += rows.iter().count();
        }
        source.leave().await?;
    }
    Ok(count)
}

async fn drain(server: &Server, queries: &[String]) -> Result<usize> {
    let mut config = Config::new();
    config.authentication(AuthMethod::sql_server(USER, PASSWORD));
    config.database(DATABASE);
    config.packet_size(16_000);
    config.command_timeout(None);
    let socket = TcpStream::connect(server.address).await?;
    socket.set_nodelay(true)?;
    let (mut client, mut count) = (Client::connect(config, socket.compat_write()).await?, 0);
    for query in queries {
        let mut items = client.simple_query(query).await?;
        while let Some(item) = items.try_next().await? {
            count += usize::from(item.as_row().is_some());
        }
    }
    Ok(count)
}

/// A first load and a later run of the whole binary.
fn load(rig: &Rig, url: &str) -> Result<Sample> {
    let (warehouse, project) = (Database::create(&rig.warehouse, "lines")?, NamedTempFile::new()?);
    fs::write(&project, "warehouse.url = '${WAREHOUSE_URL}'\nsources.erp = { url = '${ERP_URL}', include = '*' }")?;
    let mut run = memory::watched(&rig.longshore)?;
    run.arg("--config").arg(project.path()).arg("run").envs([("WAREHOUSE_URL", &*warehouse.url()), ("ERP_URL", url)]);
    Ok(Sample::summary(&[longshore::measure(rig, &mut run)?, longshore::measure(rig, &mut run)?]))
}
