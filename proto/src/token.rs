//! The secret that the members of a cluster share.

use longshore_common::{Error, Result};
use rand::distr::{Alphanumeric, SampleString};
use subtle::ConstantTimeEq;
use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
    service::Interceptor,
};

const HEADER: &str = "authorization";

/// As an interceptor, it signs a client's calls, and declares their version of the protocol.
#[derive(Clone)]
pub struct Token(MetadataValue<Ascii>);

impl Token {
    pub fn from_environment() -> Result<Self> {
        Self::new(std::env::var("LONGSHORE_TOKEN").unwrap_or_default().trim())
    }

    /// For a coordinator and workers that live in one process.
    pub fn random() -> Result<Self> {
        Self::new(&Alphanumeric.sample_string(&mut rand::rng(), 40))
    }

    pub fn new(secret: &str) -> Result<Self> {
        let refusal = |problem: &str| {
            Error::project(format!("LONGSHORE_TOKEN {problem}")).remedy(
                "Give the coordinator, its workers and its clients the same secret, such as the output of \
                 `openssl rand -hex 32`.",
            )
        };
        if secret.is_empty() {
            return Err(refusal("is not set"));
        }
        let mut value: MetadataValue<Ascii> =
            format!("Bearer {secret}").parse().map_err(|_| refusal("may hold only printable ASCII"))?;
        value.set_sensitive(true);
        Ok(Self(value))
    }

    /// The server's side: lets a call through only if it carries this token.
    pub fn admit(&self, request: Request<()>) -> Result<Request<()>, Status> {
        match request.metadata().get(HEADER) {
            Some(offered) if self.matches(offered.as_bytes()) => Ok(request),
            _ => Err(Status::unauthenticated("wrong token")),
        }
    }

    /// For deriving other keys from.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Whether an `authorization` header holds this token.
    pub fn matches(&self, header: &[u8]) -> bool {
        header.ct_eq(self.0.as_bytes()).into()
    }
}

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(HEADER, self.0.clone());
        crate::version::declare(&mut request);
        Ok(request)
    }
}
