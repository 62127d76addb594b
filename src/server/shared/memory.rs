//! How much memory the process has, and how much it may have.

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::engine::MemoryReading;

pub struct MemoryGauge {
    system: System,
    limit: u64,
}

impl MemoryGauge {
    /// The limit is the least of the setting, the cgroup's limit and the machine's memory.
    pub fn new(setting: Option<u64>) -> Option<Self> {
        let mut system = System::new().ok()?;
        system.refresh_memory();
        let own_cgroup = this_process(&mut system)?.cgroup_limits();
        let cgroup = own_cgroup.or_else(|| system.cgroup_limits()).map(|it| it.total_memory);
        let limit = [setting, cgroup, Some(system.total_memory())].into_iter().flatten().filter(|it| *it > 0).min()?;
        tracing::info!(mebibytes = limit >> 20, "memory limit");
        Some(Self { system, limit })
    }

    pub fn read(&mut self) -> Option<MemoryReading> {
        Some(MemoryReading { resident: this_process(&mut self.system)?.memory(), limit: self.limit })
    }
}

fn this_process(system: &mut System) -> Option<&Process> {
    let pid = Pid::from_u32(std::process::id());
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_memory);
    system.process(pid)
}
