//! What monitoring adds to a night, and how fast it answers, with 1,000 tables and 1,000 batches.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rand::distr::{Alphanumeric, SampleString};

use crate::database::Database;
use crate::longshore::Load;
use crate::process::{Background, output, time, wait_for};
use crate::report::{Sample, print_table};
use crate::rig::{Rig, file};

const PAGES: [&str; 10] = [
    "/",
    "/batches",
    "/batches/1000",
    "/tables",
    "/tables?name=erp.item_500",
    "/lineage",
    "/held",
    "/errors",
    "/workers",
    "/metrics",
];

pub fn run(rig: &Rig) -> Result<()> {
    let (source, warehouse) = (Database::create(&rig.source, "many")?, Database::create(&rig.warehouse, "many")?);
    source
        .change(&[&file("shapes/common/template.sql"), &file("shapes/many-tables/fill.sql")], &[("rows", 1_000_000)])?;
    let (load, token) =
        (Load { source: &source, warehouse: &warehouse, night: 0 }, Alphanumeric.sample_string(&mut rand::rng(), 40));
    let longshore = |arguments: &str| {
        let mut command = Command::new(&rig.longshore);
        command.arg("--config").arg(file("monitoring/longshore.toml")).args(arguments.split(' '));
        command.envs(load.environment()).env("LONGSHORE_TOKEN", &token);
        command
    };
    let median = |work: &dyn Fn() -> Result<f64>| {
        let samples = (0..rig.options.runs.get()).map(|_| work().map(Sample::of_rival));
        anyhow::Ok(Sample::summary(&samples.collect::<Result<Vec<_>>>()?).seconds)
    };
    let row = |name: &str, seconds: f64| vec![name.to_owned(), format!("{:.0} ms", seconds * 1000.0)];

    output(&mut longshore("run"))?;
    output(&mut longshore("run"))?;
    warehouse.change(&[&file("monitoring/history.sql")], &[])?;
    rig.settle()?;
    let mut rows = vec![
        row("A night on which nothing changed", median(&|| time(|| output(&mut longshore("run")).map(drop)))?),
        row("Of that, recording and pruning", median(&|| recording(&mut longshore("run")))?),
    ];
    for status in ["status", "status --limit 1000", "status 1000"] {
        rows.push(row(status, median(&|| time(|| output(&mut longshore(status)).map(drop)))?));
    }
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let _coordinator = Background::start(
        longshore(&format!("coordinator --listen 127.0.0.1:0 --http {address}")).stderr(Stdio::null()),
    )?;
    wait_for("the coordinator to listen", || Ok(TcpStream::connect(address).is_ok()))?;
    for page in PAGES {
        rows.push(row(page, median(&|| time(|| get(address, page, &token)))?));
    }
    print_table(&format!("{}, median of {}", rig.describe()?, rig.options.runs), &["Work", "Time"], rows);
    Ok(())
}

/// By the run's own log. It overlaps with other tidying, so the night may be longer by less.
fn recording(run: &mut Command) -> Result<f64> {
    let log = String::from_utf8(run.env("LONGSHORE_LOG", "longshore_coordinator::batch=debug").output()?.stderr)?;
    let seconds = log.rsplit_once("recorded the batch in ").and_then(|(_, rest)| rest.split(' ').next());
    Ok(seconds.with_context(|| format!("the run logged no time: {log}"))?.parse()?)
}

fn get(address: SocketAddr, page: &str, token: &str) -> Result<()> {
    let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
    stream.write_all(format!("GET {page} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut reply)?;
    ensure!(reply.starts_with("HTTP/1.0 200") && !reply.contains("warehouse_up 0"), "{page} answered {reply:.2000}");
    Ok(())
}
