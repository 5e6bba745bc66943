use std::{env, fs, path::Path};

use protox::prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=longshore.proto");
    let descriptors = protox::compile(["longshore.proto"], ["."])?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    // A lease holds credentials, so its Debug is written by hand.
    tonic_prost_build::configure().skip_debug([".longshore.v1.Lease"]).compile_fds(descriptors)?;
    Ok(())
}
