//! Where in the project's files something was written, so that an error can show the line.

use std::{fmt, ops::Deref, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: Arc<str>,
    /// The whole file, with its secrets masked.
    pub text: Arc<str>,
    /// Byte offsets into `text`.
    pub span: Range<usize>,
}

impl Place {
    pub fn line(&self) -> usize {
        1 + self.text.bytes().take(self.span.start).filter(|&byte| byte == b'\n').count()
    }

    /// A mistake in the project, shown at this place.
    pub fn mistake(&self, message: impl Into<String>) -> Error {
        Error::project(message).at(self)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line())
    }
}

/// A setting and where it was written.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub place: Place,
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
