//! The things that are timed, and Longshore's target for each.

use clap::ValueEnum;

pub const THREE_ROWS_TARGET_SECONDS: f64 = 0.5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Work {
    /// The first load
    First,
    /// A night on which 1% of the rows changed
    Night,
    /// A night on which nothing changed
    Unchanged,
    /// A 1% night, loaded with `--full`
    Full,
    /// A night on which 100 rows changed, read from the log
    Log,
    /// A night on which half the rows changed
    Half,
    /// The first and a later run of a three-row project
    ThreeRows,
}

impl Work {
    /// In the order of running. Changing half the rows bloats every table, so it comes last.
    pub const ON_TPCH: [Self; 6] = [Self::First, Self::Night, Self::Unchanged, Self::Full, Self::Log, Self::Half];

    pub fn label(self) -> &'static str {
        match self {
            Self::First => "First load",
            Self::Night => "Night, 1% changed",
            Self::Unchanged => "Night, nothing changed",
            Self::Full => "Night with --full",
            Self::Log => "100 rows, by the log",
            Self::Half => "Night, half changed",
            Self::ThreeRows => "Three rows",
        }
    }

    /// The file that changes the source beforehand.
    pub fn change(self) -> Option<&'static str> {
        match self {
            Self::Night | Self::Full => Some("tpch/night.sql"),
            Self::Log => Some("tpch/hundred.sql"),
            Self::Half => Some("tpch/half.sql"),
            Self::First | Self::Unchanged | Self::ThreeRows => None,
        }
    }

    /// How many times as fast as the psql script Longshore should be, at scale 1.
    pub fn target(self) -> Option<f64> {
        match self {
            Self::First => Some(1.2),
            Self::Night => Some(6.0),
            Self::Unchanged => Some(15.0),
            Self::Full => Some(2.5),
            Self::Log => Some(25.0),
            Self::Half => Some(1.0),
            Self::ThreeRows => None,
        }
    }
}
