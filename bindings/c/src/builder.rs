//! The choices that are made before an engine starts.

use followby_kernel::{Engine, EngineBuilder, Isa, Memory, Program};

use crate::event_type::fb_event_type;
use crate::handle::{self, Handle, Kind};
use crate::layout::fb_layout;
use crate::pointers::{given, unknown};
use crate::program::fb_program;
use crate::status::*;

/// A program, with the layouts and the memory to run it with. It can make any number of engines.
pub struct fb_builder {
    pub(crate) program: Program,
    pub(crate) choices: EngineBuilder,
}

impl Handle for fb_builder {
    const KIND: Kind = Kind::Builder;
}

/// How the bound on all rules' state is met.
pub type fb_memory = u32;

/// Taken from the system as it is needed.
pub const FB_MEMORY_UP_TO: fb_memory = 0;
/// Reserved and touched at the start, on huge pages where there are any. From then on the engine allocates nothing.
pub const FB_MEMORY_FIXED: fb_memory = 1;
/// Fixed, and never paged out. `ulimit -l` must allow it.
pub const FB_MEMORY_LOCKED: fb_memory = 2;

/// An instruction set. It never changes the rows.
pub type fb_isa = u32;

pub const FB_ISA_BEST: fb_isa = 0;
pub const FB_ISA_SCALAR: fb_isa = 1;
pub const FB_ISA_AVX2: fb_isa = 2;
pub const FB_ISA_AVX512: fb_isa = 3;

pub(crate) unsafe fn choose(
    builder: *mut fb_builder,
    choice: impl FnOnce(EngineBuilder, &Program) -> Result<EngineBuilder, Failed>,
) -> fb_status {
    guard(|| {
        handle::with(builder, |builder| {
            builder.choices = choice(builder.choices.clone(), &builder.program)?;
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_builder_new(program: *const fb_program, builder: *mut *mut fb_builder) -> fb_status {
    handle::create(builder, || {
        let program = handle::get(program)?.0.clone();
        Ok(fb_builder { choices: Engine::builder(&program), program })
    })
}

/// Checks the layout, and copies it. A type that has none takes its records from an fb_batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_builder_layout(
    builder: *mut fb_builder,
    event_type: *const fb_event_type,
    layout: *const fb_layout,
) -> fb_status {
    choose(builder, |choices, program| {
        let fb_event_type { id, schema } = handle::get(event_type)?;
        if program.event_type(&schema.name) != Some(*id) {
            return Err(fail(FB_ERROR_NOT_FOUND, format_args!("this program has no such `{}`", schema.name)));
        }
        Ok(choices.layout(*id, given(layout, "layout")?.read(schema)?))
    })
}

/// By default, up to 1 GB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_builder_memory(builder: *mut fb_builder, memory: fb_memory, bytes: usize) -> fb_status {
    choose(builder, |choices, _| {
        Ok(choices.memory(match memory {
            FB_MEMORY_UP_TO => Memory::UpTo(bytes),
            FB_MEMORY_FIXED => Memory::Fixed(bytes),
            FB_MEMORY_LOCKED => Memory::Locked(bytes),
            other => return Err(unknown("fb_memory", other)),
        }))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_builder_isa(builder: *mut fb_builder, isa: fb_isa) -> fb_status {
    choose(builder, |choices, _| {
        Ok(choices.isa(match isa {
            FB_ISA_BEST => Isa::best(),
            FB_ISA_SCALAR => Isa::Scalar,
            FB_ISA_AVX2 => Isa::Avx2,
            FB_ISA_AVX512 => Isa::Avx512,
            other => return Err(unknown("fb_isa", other)),
        }))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_builder_free(builder: *mut fb_builder) -> fb_status {
    handle::free(builder)
}
