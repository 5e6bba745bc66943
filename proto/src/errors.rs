//! Errors keep their kind, remedy and line across gRPC.

use longshore_common::{Error, ErrorKind, Place};

use crate::{Failure, failure};

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::Project => failure::Kind::Project,
            ErrorKind::Failed => failure::Kind::Failed,
            ErrorKind::Transient => failure::Kind::Transient,
            ErrorKind::Outdated => failure::Kind::Outdated,
        };
        let place = error.place.map(|place| failure::Place {
            file: place.file.to_string(),
            text: place.text.to_string(),
            start: place.span.start as u64,
            end: place.span.end as u64,
        });
        Self { kind: kind.into(), message: error.message, remedy: error.remedy, place }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure.kind() {
            failure::Kind::Project => ErrorKind::Project,
            failure::Kind::Failed => ErrorKind::Failed,
            failure::Kind::Transient => ErrorKind::Transient,
            failure::Kind::Outdated => ErrorKind::Outdated,
        };
        let place = failure.place.map(|place| {
            let span = place.start as usize..place.end as usize;
            Box::new(Place { file: place.file.into(), text: place.text.into(), span })
        });
        Self { kind, message: failure.message, remedy: failure.remedy, place, code: None }
    }
}
