//! `harness schema`.

use super::exit::{Exit, Failure};
use super::print;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: &Args) -> Result<Exit, Failure> {
    print(&format!("{:#}\n", crate::case::schema::of_a_file(&crate::ops::ALL))).map(|()| Exit::Passed)
}
