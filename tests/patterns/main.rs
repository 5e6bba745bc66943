//! The patterns of dimensions and facts, late data, bridges and aggregates, through the real binary on real servers.

mod accumulating;
mod adjustment;
mod aggregates;
mod bridges;
mod calendar;
mod columns;
mod conformed;
mod dated;
mod example;
mod large;
mod outriggers;
mod parking;
mod periodic;
mod periods;
mod property;
mod refusals;
mod shop;
