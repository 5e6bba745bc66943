//! Loading from end to end, through the real binary on real servers.

mod example;
