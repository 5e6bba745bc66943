//! What is particular to a folder of CSV files. The conformance suite has the rest.

mod example;
mod folder;
mod saving;
mod types;

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use longshore_harness::{Story, story};

/// A project that stages every file in its folder `in`, as `shop`. `settings` are the source's.
fn folder(settings: &str) -> Story {
    let mut story = story!("", "");
    story.environment.insert("SHOP_URL", "in".to_owned());
    set(&story, settings);
    story
}

fn set(story: &Story, settings: &str) {
    let lines = ["include = ['*']"].into_iter().chain(settings.lines());
    story.project(&lines.map(|line| format!("sources.shop.{}\n", line.trim())).collect::<String>());
}

fn save(story: &Story, name: &str, contents: impl AsRef<[u8]>) {
    let path = story.path("in").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

fn gzip(contents: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(contents.as_ref()).unwrap();
    packer.finish().unwrap()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(unit).collect()
}
