//! The same plot on several threads, which must also keep one engine's order between the units.

use followby_kernel::{Engine, Isa, Memory, Program, RuleStatus, RunError, SetupError};
use followby_shards::{ShardsBuilder, StartError};

use super::model::Model;
use super::{AMPLE_BYTES, Plot, Tally, collect, compile, must_equal, some_isa};
use crate::engine;
use crate::generate::Generator;
use crate::value::Input;

pub fn live(plot: &Plot, it: &mut Generator, log: &mut Vec<String>, tally: &mut Tally) -> Result<(), String> {
    // Causes come with single events, and never shard.
    if plot.is_causal {
        return Ok(());
    }
    let is_on: Vec<bool> = (0..plot.units()).map(|_| it.percent(90)).collect();
    let mut model = Model::new(plot, &is_on);
    let expected: Vec<_> = plot.case.inputs.iter().map_while(|input| model.take(input)).collect();
    let (inputs, program) = (&plot.case.inputs[..expected.len()], compile(&plot.rules(0..plot.units())));
    let off = (0..plot.units()).filter(|&unit| !is_on[unit]).flat_map(|unit| plot.rules_of(unit, &program));
    let off: Vec<usize> = off.collect();
    log.push(format!("play {} inputs, with the rules {off:?} off", inputs.len()));
    let mut budget_bytes = if it.percent(70) { AMPLE_BYTES } else { it.between(20 << 10, 200 << 10) };
    let (rows, halted) = loop {
        if let Some((rows, halted)) = play(&program, &off, inputs, budget_bytes, it, log) {
            let halted: Vec<usize> =
                halted.iter().filter_map(|&rule| plot.unit_of(&program.rules()[rule].name)).collect();
            if !halted.iter().any(|&unit| plot.feeds_others(unit)) {
                break (rows, halted);
            }
        }
        assert!(budget_bytes < AMPLE_BYTES, "ample memory ran out");
        budget_bytes *= 4;
    };
    tally.sharded_rows += rows.len() as u64;
    plot.judge(&expected.concat(), &rows, &halted)?;
    if halted.is_empty() { must_equal(&alone(&program, &off, inputs), &rows) } else { Ok(()) }
}

/// The rows and the rules that halted, unless the memory was too little to start, for an event's own text, or for the
/// rows that wait to be merged.
fn play(
    program: &Program,
    off: &[usize],
    inputs: &[Input],
    budget_bytes: usize,
    it: &mut Generator,
    log: &mut Vec<String>,
) -> Option<(Vec<String>, Vec<usize>)> {
    let (threads, isa, batch_max) = (it.between(1, 5), some_isa(it), it.pick(&[1, 7, usize::MAX]));
    log.push(format!("{threads} threads on {isa}, with {budget_bytes} bytes and batches of {batch_max}"));
    let builder = ShardsBuilder::new(program, threads.try_into().unwrap()).isa(isa).memory(Memory::UpTo(budget_bytes));
    let builder = builder.cores([]).prepare(|engine| {
        off.iter().for_each(|&rule| engine.set_enabled(rule, false));
        Ok(())
    });
    let mut shards = match builder.start(|row, out| out.push(engine::text(row))) {
        Err(StartError::Setup(SetupError::Memory { .. })) => return None,
        started => started.unwrap(),
    };
    let (mut rows, mut errors, flush_percent) = (Vec::new(), Vec::new(), it.pick(&[0, 3, 10]));
    let mut sink = |own: &[String]| rows.extend_from_slice(own);
    for run in engine::runs(inputs, batch_max) {
        let outcome = match run[0] {
            Input::Clock(time) => shards.advance(time, &mut sink),
            Input::Event(..) => {
                let (ty, batch) = engine::records(program, run);
                shards.push(ty, &batch, &mut sink)
            }
        };
        errors.extend(outcome.err());
        errors.extend(it.percent(flush_percent).then(|| shards.flush(&mut sink).err()).flatten());
    }
    errors.extend(std::iter::from_fn(|| shards.flush(&mut sink).err()));
    let counters = shards.rules();
    let halted: Vec<usize> = (0..counters.len()).filter(|&rule| counters[rule].status == RuleStatus::Halted).collect();
    assert!(
        errors.iter().all(|error| matches!(error, RunError::Memory { .. } | RunError::Backlog { .. })),
        "{errors:?}"
    );
    assert!(halted.is_empty() || !errors.is_empty(), "the rules {halted:?} halted with no error");
    let is_halt =
        |error: &RunError| matches!(error, RunError::Memory { rule: Some(rule), .. } if halted.contains(rule));
    errors.iter().all(is_halt).then_some((rows, halted))
}

fn alone(program: &Program, off: &[usize], inputs: &[Input]) -> Vec<String> {
    let (mut engine, mut rows) = (Engine::builder(program).isa(Isa::Scalar).build().unwrap(), Vec::new());
    off.iter().for_each(|&rule| engine.set_enabled(rule, false));
    engine::runs(inputs, 1).for_each(|run| engine::call(&mut engine, run, false, &mut collect(&mut rows)).unwrap());
    rows
}
