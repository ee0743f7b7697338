//! `followby serve`: runs a live network, which logs to standard error by itself.

use std::path::PathBuf;

use super::failure::{Failure, Status};

#[derive(Debug, clap::Args)]
pub struct ServeArgs {
    /// The TOML file that declares the network
    pub network: PathBuf,
    /// Check the network, its rules and its files, and start nothing
    #[arg(long)]
    pub check: bool,
}

#[cfg(unix)]
pub fn serve(args: &ServeArgs) -> Result<Status, Failure> {
    use followby_live::{Ending, Network};

    use super::text::{self, counted, note};

    let refused = |error: followby_live::Error| Failure::bad_rules(error.to_string());
    let network = Network::load(&args.network, followby::default_memory_cap()).map_err(refused)?;
    if args.check {
        let parts = network.size().into_iter().zip(["source", "stream", "processor", "sink"]);
        let parts = Vec::from_iter(parts.map(|(count, noun)| counted(count as u64, noun)));
        note(&format!("{}: {}, no errors\n", text::path(&args.network), parts.join(", ")));
        return Ok(Status::Done);
    }
    Ok(match network.serve().map_err(refused)? {
        Ending { has_reached_limit: true, .. } => Status::Limit,
        Ending { has_bad_input: true, .. } => Status::BadInput,
        Ending { is_violated: true, .. } => Status::Violated,
        _ => Status::Done,
    })
}

#[cfg(not(unix))]
pub fn serve(_: &ServeArgs) -> Result<Status, Failure> {
    Err(Failure::usage("`serve` runs only on Linux and other Unix systems".to_owned()))
}
