fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=longshore.proto");
    let descriptors = protox::compile(["longshore.proto"], ["."])?;
    // A lease holds credentials, so its Debug is written by hand.
    tonic_prost_build::configure().skip_debug([".longshore.v1.Lease"]).compile_fds(descriptors)?;
    Ok(())
}
