//! A monitor that has lost a part must not look well, so a panic on any thread ends the process.
//!
//! That happens before the panic unwinds. No lock is poisoned, and no half-made change is saved or sent.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::Write;
use std::panic::{self, PanicHookInfo};

/// `EX_SOFTWARE` of sysexits.h.
const INTERNAL_ERROR: i32 = 70;

/// Is in force until it is dropped, since work that a runtime's shutdown cuts short may panic harmlessly.
pub struct Supervisor(());

impl Supervisor {
    pub fn start() -> Self {
        panic::set_hook(Box::new(|panic| exit(&describe(panic))));
        Self(())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        drop(panic::take_hook());
    }
}

fn describe(panic: &PanicHookInfo<'_>) -> String {
    let what = crate::text::printable(panic.payload_as_str().unwrap_or("a panic"));
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let trace = Backtrace::capture();
    let trace = if trace.status() == BacktraceStatus::Captured { format!("\n{trace}") } else { String::new() };
    format!("{what}, at {place}{trace}")
}

/// Ends the process as a crash does, which the data folder is made to outlast.
pub fn exit(why: &str) -> ! {
    let message = format!("the monitor stops after an internal error: {why}");
    if tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{message}");
    } else {
        let _nowhere_left_to_say_so = writeln!(std::io::stderr(), "error: {message}");
    }
    std::process::exit(INTERNAL_ERROR)
}
