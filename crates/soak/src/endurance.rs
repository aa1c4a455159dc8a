//! One process through update after update, with its memory and open files measured between them.

use std::{
    fmt, fs,
    time::{Duration, Instant},
};

use crate::{Lane, Promise, Release, Tally, Violation, scenario::network};

/// Fewer samples than this cannot tell a leak from warming up.
const MIN_SAMPLES: usize = 40;
/// What the allocator and a full history may add between the second and the last quarter.
const ALLOWED_GROWTH_KIB: u64 = 1024;
/// Idle connections come and go.
const ALLOWED_GROWTH_FILES: u64 = 4;
/// Leaves time to the other trials, and lets idle connections age.
const PAUSE: Duration = Duration::from_secs(2);

/// Resident memory in KiB, and open files, after each round. It is empty where there is no `/proc`.
#[derive(Clone, Debug, Default)]
pub struct Usage(Vec<Sample>);

#[derive(Clone, Copy, Debug)]
struct Sample {
    resident_kib: u64,
    open_files: u64,
}

/// Installs, then updates one process until `end`, every other round over a bad network.
pub async fn endure(lane: &mut Lane, seed: u64, end: Instant) -> Result<Usage, Violation> {
    let (mut random, mut usage) = (fastrand::Rng::with_seed(seed), Usage::default());
    lane.reset().await;
    lane.flags = &["--request-timeout=5s"];
    let rounds = async {
        lane.roll_out(Release::INSTALL).await?;
        for number in (2..).take_while(|_| Instant::now() < end) {
            let release = Release::in_place(number);
            match number % 2 {
                0 => network::round(lane, release, &mut random).await?,
                _ => lane.roll_out(release).await?,
            }
            lane.interceptor.take_writes();
            tokio::time::sleep(PAUSE).await;
            usage.0.extend(lane.process.as_ref().and_then(|process| {
                let files = fs::read_dir(format!("/proc/{}/fd", process.id())).ok()?;
                Some(Sample {
                    resident_kib: process.resident_kib()?,
                    open_files: files.count() as u64,
                })
            }));
        }
        Ok(())
    };
    let result: Result<(), Violation> = crate::attempt(rounds).await;
    result.map_err(|violation| violation.with(&lane.log_tail()))?;
    usage.count_in(&lane.tally);
    usage.judge().map(|()| usage)
}

impl Usage {
    /// The median of one measure in each quarter of the run.
    fn quarters(&self, measure: fn(&Sample) -> u64) -> [u64; 4] {
        [0, 1, 2, 3].map(|quarter| {
            let part = &self.0[self.0.len() * quarter / 4..self.0.len() * (quarter + 1) / 4];
            let mut values = Vec::from_iter(part.iter().map(measure));
            values.sort_unstable();
            values.get(values.len() / 2).copied().unwrap_or(0)
        })
    }

    fn memory(&self) -> [u64; 4] {
        self.quarters(|sample| sample.resident_kib)
    }

    fn files(&self) -> [u64; 4] {
        self.quarters(|sample| sample.open_files)
    }

    /// The first quarter is for warming up.
    fn judge(&self) -> Result<(), Violation> {
        let is_flat = |[_, second, _, last]: [u64; 4], allowed| last <= second + allowed;
        let flat = is_flat(self.memory(), ALLOWED_GROWTH_KIB)
            && is_flat(self.files(), ALLOWED_GROWTH_FILES);
        Promise::Flat.require(flat || self.0.len() < MIN_SAMPLES, || self.to_string())
    }

    fn count_in(&self, tally: &Tally) {
        tally.add("endurance: updates by one process", self.0.len());
        if self.0.len() < MIN_SAMPLES {
            return;
        }
        let (memory, files) = (self.memory(), self.files());
        for (name, value) in [
            ("endurance: resident KiB in quarter 2", memory[1]),
            ("endurance: resident KiB in quarter 4", memory[3]),
            ("endurance: open files in quarter 2", files[1]),
            ("endurance: open files in quarter 4", files[3]),
        ] {
            tally.add(name, value as usize);
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, memory, files) = (self.0.len(), self.memory(), self.files());
        if count < MIN_SAMPLES {
            return write!(f, "{count} samples, too few to judge memory and open files");
        }
        write!(
            f,
            "{count} updates; by quarter, resident KiB {memory:?} and open files {files:?}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_is_told_from_warming_up_and_from_noise() {
        let judge = |measure: fn(u64) -> [u64; 2]| {
            let sample = |[resident_kib, open_files]: [u64; 2]| Sample {
                resident_kib,
                open_files,
            };
            Usage((0..200).map(measure).map(sample).collect()).judge()
        };
        assert!(judge(|round| [20_000 + round.min(40) * 100, 30 + round % 9]).is_ok());
        for leak in [
            |round| [20_000 + round * 16, 30],
            |round| [20_000, 30 + round / 10],
        ] {
            assert_eq!(judge(leak).unwrap_err().promise(), Promise::Flat);
        }
    }
}
