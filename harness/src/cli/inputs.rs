//! A command's inputs. They are opened as late as can be, so that bad rules are reported without waiting on a pipe.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use followby::{Replay, ReplayError};
use followby_formats::{Input, OrderCounts, ReadOptions};
use followby_kernel::{Program, Schema};

use super::args::ReplayArgs;
use super::failure::Failure;
use super::interrupt::stop;

#[derive(Default)]
pub struct Inputs {
    inputs: Vec<(PathBuf, Option<Input>)>,
    options: ReadOptions,
}

impl Inputs {
    pub fn new(paths: &[PathBuf], options: ReadOptions) -> Self {
        Self { inputs: paths.iter().map(|path| (path.clone(), None)).collect(), options }
    }

    pub fn of_replay(args: &ReplayArgs) -> Self {
        Self::new(&args.inputs, args.options.input.read_options(args.rules.zone.as_ref()))
    }

    pub fn order_counts(&self) -> Arc<OrderCounts> {
        Arc::clone(&self.options.order.counts)
    }

    /// The types that the inputs bring. Unless they are needed, pipes are not waited for, and faults are passed over.
    pub fn offered(&mut self, are_needed: bool) -> Result<Vec<Schema>, Failure> {
        let mut offered = Vec::new();
        for (path, slot) in self.inputs.iter_mut().filter(|(path, _)| are_needed || path.is_file()) {
            // An input that cannot be opened is reported after the rules' own errors.
            let Ok(input) = slot.take().map_or_else(|| Input::open_until(path, stop()), Ok) else { continue };
            match slot.insert(input).offered(&self.options) {
                Ok(schemas) => offered.extend(schemas),
                Err(error) if are_needed => return Err(ReplayError::Input(error).into()),
                Err(_) => {}
            }
        }
        Ok(offered)
    }

    pub fn open(self) -> Result<(Vec<Input>, ReadOptions), ReplayError> {
        if self.inputs.iter().filter(|(path, _)| path == Path::new("-")).count() > 1 {
            return Err(ReplayError::Usage("standard input, `-`, can be read only once".to_owned()));
        }
        let inputs =
            self.inputs.into_iter().map(|(path, input)| input.map_or_else(|| Input::open_until(&path, stop()), Ok));
        Ok((inputs.collect::<Result<_, _>>()?, self.options))
    }

    pub fn replay(self, program: &Program) -> Result<Replay, ReplayError> {
        let (inputs, options) = self.open()?;
        Replay::open(program, inputs, &options)
    }
}
