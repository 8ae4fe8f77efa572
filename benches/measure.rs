//! Clocks and scales.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Pid;

/// Times in order.
pub struct Times(Vec<Duration>);

impl Times {
    pub fn new(mut times: Vec<Duration>) -> Self {
        times.sort();
        Self(times)
    }

    /// In milliseconds: 50 is the median, and 100 the longest.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() - 1) * percent / 100].as_secs_f64() * 1000.0
    }
}

pub fn mean(figures: Vec<f64>) -> f64 {
    figures.iter().sum::<f64>() / figures.len() as f64
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    (work.await, start.elapsed())
}

/// The most memory that a running process has held, in MiB. Only Linux tells.
pub fn peak_mib(process: Pid) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// Runs a command that must succeed, discards its output, and gives its time and peak memory.
pub async fn weighed(mut command: Command) -> (Duration, f64) {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut peak = f64::NAN;
    while child.try_wait().unwrap().is_none() {
        tokio::time::sleep(Duration::from_millis(10)).await;
        peak = peak_mib(Pid::from_child(&child)).unwrap_or(peak);
    }
    let (time, output) = (start.elapsed(), child.wait_with_output().unwrap());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (time, peak)
}
