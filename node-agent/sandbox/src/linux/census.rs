//! Counts what a process group uses. A pod that is `restricted` can make no cgroup to do it.

use std::{collections::HashSet, fs};

use rustix::process::Pid;

pub struct Census {
    group: String,
    /// Processes of other groups, which need not be read again while they live.
    outsiders: HashSet<u32>,
}

impl Census {
    pub fn new(leader: Pid) -> Self {
        Self { group: leader.as_raw_nonzero().to_string(), outsiders: HashSet::new() }
    }

    pub fn tasks_and_memory(&mut self) -> (u64, u64) {
        let (mut tasks, mut memory) = (0, 0);
        let known = std::mem::take(&mut self.outsiders);
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            if known.contains(&pid) {
                self.outsiders.insert(pid);
                continue;
            }
            // A process chooses its own name, which need not be UTF-8.
            let Ok(status) = fs::read(format!("/proc/{pid}/status")) else { continue };
            let status = String::from_utf8_lossy(&status);
            let field =
                |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
            let number = |name| field(name).and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
            if field("NSpgid:") == Some(&self.group) {
                tasks += number("Threads:");
                memory += (number("RssAnon:") + number("RssShmem:")) << 10;
            } else {
                self.outsiders.insert(pid);
            }
        }
        (tasks, memory)
    }
}
