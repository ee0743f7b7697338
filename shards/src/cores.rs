//! Pins threads to cores, where the system allows it.
//!
//! The cores that the process may use are shared out between its threads. With as many threads as cores, each has one.
//! With fewer, each has several, among which the system chooses, so two processes are never forced onto the same few.

/// The cores for each of so many threads. With more threads than cores, none is pinned.
pub fn share_out(threads: usize) -> Vec<Vec<usize>> {
    let allowed = system::allowed();
    let share = |thread: usize| &allowed[thread * allowed.len() / threads..(thread + 1) * allowed.len() / threads];
    (0..threads).map(|thread| if threads <= allowed.len() { share(thread).to_vec() } else { Vec::new() }).collect()
}

/// Keeps the thread that made it on some cores, until it is dropped.
pub struct Pinned {
    before: Vec<usize>,
    /// It must be dropped on its own thread.
    _thread: std::marker::PhantomData<*const ()>,
}

impl Pinned {
    pub(crate) fn to(cores: &[usize]) -> Option<Self> {
        let before = system::allowed();
        (!cores.is_empty() && system::allow(cores)).then(|| Self { before, _thread: std::marker::PhantomData })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        system::allow(&self.before);
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no call for affinity")]
mod system {
    /// As `cpu_set_t`: a bit for each core.
    type Set = [libc::c_ulong; 128];
    const BITS: usize = libc::c_ulong::BITS as usize;

    pub fn allowed() -> Vec<usize> {
        let mut set: Set = [0; _];
        // SAFETY: the call writes at most the given size, which is that of `set`.
        let status = unsafe { libc::sched_getaffinity(0, size_of::<Set>(), set.as_mut_ptr().cast()) };
        (0..set.len() * BITS).filter(|core| status == 0 && set[core / BITS] >> (core % BITS) & 1 != 0).collect()
    }

    pub fn allow(cores: &[usize]) -> bool {
        let mut set: Set = [0; _];
        let bits = set.len() * BITS;
        cores.iter().filter(|&&core| core < bits).for_each(|core| set[core / BITS] |= 1 << (core % BITS));
        // SAFETY: the call reads at most the given size, which is that of `set`.
        unsafe { libc::sched_setaffinity(0, size_of::<Set>(), set.as_ptr().cast()) == 0 }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn allowed() -> Vec<usize> {
        Vec::new()
    }

    pub fn allow(_cores: &[usize]) -> bool {
        false
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn threads_get_cores_of_their_own_and_a_pin_is_undone() {
        let allowed = system::allowed();
        for threads in 1..=allowed.len() {
            let shares = share_out(threads);
            assert!(shares.iter().all(|share| !share.is_empty()));
            assert_eq!(shares.concat(), allowed);
        }
        assert!(share_out(allowed.len() + 1).iter().all(Vec::is_empty));
        let pinned = Pinned::to(&allowed[..1]);
        assert_eq!(system::allowed(), allowed[..1]);
        drop(pinned);
        assert_eq!(system::allowed(), allowed);
    }
}
