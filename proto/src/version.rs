//! Members work together only if they speak the same version of the protocol.

use tonic::{Request, Status};

/// Rises with any change to the messages, or to the JSON that they carry, that an older member would misread.
pub const PROTOCOL: u32 = 1;

const HEADER: &str = "longshore-protocol";

pub(crate) fn declare(request: &mut Request<()>) {
    request.metadata_mut().insert(HEADER, PROTOCOL.into());
}

/// The server's side: refuses a caller that is older or newer than the `spoken` version.
pub fn admit_protocol(spoken: u32, request: Request<()>) -> Result<Request<()>, Status> {
    let caller = match request.metadata().get(HEADER).and_then(|version| version.to_str().ok()?.parse::<u32>().ok()) {
        Some(version) if version == spoken => return Ok(request),
        Some(version) => format!("speaks version {version}"),
        None => format!("gives no version in `{HEADER}`"),
    };
    let problem = format!("the coordinator speaks version {spoken} of the protocol, and its caller {caller}");
    tracing::warn!("refused a call: {problem}");
    Err(Status::failed_precondition(problem))
}
