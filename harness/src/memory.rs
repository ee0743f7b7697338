//! The cap on the rules' state where the user gives none.

use std::fs;

/// Taken as the machine's memory where the system doesn't say.
const ASSUMED_BYTES: u64 = 4 << 30;
const CONTAINER_LIMITS: [&str; 2] = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

/// Half of the machine's memory, or of the container's if that is less, so that a runaway rule is named and stopped
/// before the system has to kill the process.
pub fn default_memory_cap() -> usize {
    let machine = fs::read_to_string("/proc/meminfo").ok().and_then(|text| total_bytes(&text));
    let container = CONTAINER_LIMITS.iter().filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
    let bytes = container.fold(machine.unwrap_or(ASSUMED_BYTES), u64::min);
    usize::try_from((bytes / 2) >> 20 << 20).unwrap_or(usize::MAX)
}

fn total_bytes(meminfo: &str) -> Option<u64> {
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    line.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_total_from_meminfo() {
        assert_eq!(super::total_bytes("MemTotal:       2048 kB\nMemFree:  1 kB\n"), Some(2 << 20));
        assert_eq!(super::total_bytes("MemFree:  1 kB\n"), None);
    }
}
