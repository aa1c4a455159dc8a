//! `cargo xtask soak`: every fault scenario, with long-lived operators and real pods beside them.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures::future::join_all;
use plimsoll_sandbox::{Error, Need, Node, Sandbox};
use plimsoll_soak::{
    Lane, Operator, PodLane, Scenario, Tally, Trial, Verdict, Violation, endure, outage,
};

use crate::cargo::{self, Profile};

const OUTAGE: Duration = Duration::from_secs(60);
const HANDOVER: Duration = Duration::from_secs(1);
/// The number of an operator's writes varies a little, so a sweep ends only after this many misses in a row.
const MISSES: usize = 4;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Chooses the faults [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Start no trial after this long
    #[arg(long, value_name = "M", default_value_t = 30)]
    minutes: u32,
    /// Run only this trial, such as component/crash/7; may be repeated
    #[arg(long, value_name = "TRIAL", conflicts_with_all = ["seed", "minutes"])]
    trial: Vec<Trial>,
    /// Leave out the longer runs of the parsers' and the status machine's tests, which come last
    #[arg(long)]
    faults_only: bool,
    /// Run only the lane on the real node
    #[arg(long, conflicts_with = "trial")]
    pods_only: bool,
    /// How to build the operators
    #[arg(long, value_enum, default_value = "dev")]
    profile: Profile,
}

struct Soak {
    binary: PathBuf,
    /// For each of [`Operator::ALL`].
    tallies: [Tally; 3],
    pods: Tally,
    seed: u64,
    start: Instant,
    end: Instant,
    passed: Cell<usize>,
    failed: Cell<usize>,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let binary = cargo::plimsoll(args.profile)?;
    let start = Instant::now();
    let soak = Soak {
        binary,
        tallies: Default::default(),
        pods: Tally::default(),
        seed: args.seed.unwrap_or_else(|| fastrand::u32(..).into()),
        start,
        end: start + Duration::from_secs(u64::from(args.minutes) * 60),
        passed: Cell::new(0),
        failed: Cell::new(0),
    };
    if args.trial.is_empty() {
        println!(
            "Soaking for {} minutes with --seed {}",
            args.minutes, soak.seed
        );
        if args.pods_only {
            soak.pods(true).await?;
        } else {
            let pods = soak.pods(Need::Node.is_required());
            tokio::try_join!(soak.trials(), soak.endurance(), pods)?;
        }
    } else {
        soak.replay(&args.trial).await?;
    }
    soak.summarise()?;
    if args.trial.is_empty() && !args.faults_only && !args.pods_only {
        longer_tests(soak.seed)?;
    }
    Ok(())
}

/// The tests that need no cluster and can be told to try more cases.
fn longer_tests(seed: u64) -> anyhow::Result<()> {
    let tests = [
        ("manifest", "fuzz::"),
        ("payload", "any_"),
        ("registry", "any_"),
        ("updates", "any_"),
        ("verify", "any_"),
        ("clusteroperator", "exhaustive::"),
    ];
    for (name, filter) in tests {
        let package = format!("--package=plimsoll-{name}");
        let mut command = cargo::command(&["test", &package, "--test", name, filter]);
        command.env("PLIMSOLL_SEED", seed.to_string());
        command.envs([("PLIMSOLL_CASES", "20000"), ("PLIMSOLL_DEPTH", "3")]);
        cargo::run(&mut command).with_context(|| format!("with PLIMSOLL_SEED={seed}"))?;
    }
    Ok(())
}

impl Soak {
    async fn lanes(&self, sandbox: &Sandbox) -> Vec<Lane> {
        let mut lanes = Vec::new();
        for (operator, tally) in Operator::ALL.into_iter().zip(&self.tallies) {
            lanes.push(Lane::new(sandbox, &self.binary, operator, tally).await);
        }
        lanes
    }

    async fn replay(&self, trials: &[Trial]) -> anyhow::Result<()> {
        let sandbox = Sandbox::start().await?;
        let mut lanes = self.lanes(&sandbox).await;
        join_all(lanes.iter_mut().map(async |lane| {
            let operator = lane.operator();
            for trial in trials.iter().filter(|trial| trial.operator() == operator) {
                self.trial(lane, *trial).await;
            }
        }))
        .await;
        Ok(())
    }

    async fn trials(&self) -> anyhow::Result<()> {
        let mut sandbox = Sandbox::start().await?;
        let mut lanes = self.lanes(&sandbox).await;
        let result = outage(&mut sandbox, &mut lanes, OUTAGE, self.seed).await;
        let replay_flags = format!("--seed {} --minutes 0 --faults-only", self.seed);
        self.record("outage", &replay_flags, result.map(|()| "Withstood"));
        let mut random = fastrand::Rng::with_seed(self.seed);
        join_all(lanes.iter_mut().map(|lane| self.lane(lane, random.fork()))).await;
        Ok(())
    }

    /// Each scenario once, then a crash at each write in turn, then the scenarios over and over.
    async fn lane(&self, lane: &mut Lane, mut random: fastrand::Rng) {
        let operator = lane.operator();
        let seeded = Scenario::ALL.into_iter().filter(|s| *s != Scenario::Crash);
        let mut trial = |scenario| Trial::new(operator, scenario, random.u32(..).into());
        let in_time = || Instant::now() < self.end;
        for scenario in seeded.clone().take_while(|_| in_time()) {
            self.trial(lane, trial(scenario)).await;
        }
        let (mut seed, mut misses) = (0, 0);
        while misses < MISSES && in_time() {
            let verdict = self
                .trial(lane, Trial::new(operator, Scenario::Crash, seed))
                .await;
            misses = if verdict == Some(Verdict::Missed) {
                misses + 1
            } else {
                0
            };
            seed += 1;
        }
        match misses {
            MISSES => println!(
                "{operator}: killed at all {} writes",
                (seed - MISSES as u64).div_ceil(2)
            ),
            _ => println!(
                "{operator}: time ran out, with kills at only the first {} writes",
                seed / 2
            ),
        }
        let mixed = seeded.flat_map(|scenario| [scenario, Scenario::Network]);
        for scenario in mixed.cycle().take_while(|_| in_time()) {
            self.trial(lane, trial(scenario)).await;
        }
    }

    async fn endurance(&self) -> anyhow::Result<()> {
        let sandbox = Sandbox::start().await?;
        let mut lanes = self.lanes(&sandbox).await;
        join_all(lanes.iter_mut().map(async |lane| {
            let result = endure(lane, self.seed, self.end).await;
            let name = format!("{}/endurance", lane.operator());
            self.record(&name, &format!("--seed {}", self.seed), result);
        }))
        .await;
        Ok(())
    }

    /// Update after update in real pods. A failure ends the lane, since the next would start from it.
    async fn pods(&self, required: bool) -> anyhow::Result<()> {
        let node = match Node::start().await {
            Err(error @ Error::NoNode(_)) if !required => {
                println!("The lane in real pods is left out, because {error}");
                return Ok(());
            }
            node => node?,
        };
        let replay_flags = format!("--seed {} --pods-only", self.seed);
        let mut lane = match PodLane::install(&node, &self.binary, &self.pods).await {
            Ok(lane) => lane,
            Err(violation) => {
                self.record("pods/install", &replay_flags, Err::<&str, _>(violation));
                return Ok(());
            }
        };
        let mut random = fastrand::Rng::with_seed(self.seed);
        for number in (1..).take_while(|_| Instant::now() < self.end) {
            let result = lane.update(random.u64(..)).await;
            let failed = result.is_err();
            let name = format!("pods/update/{number}");
            self.record(&name, &replay_flags, result.map(|()| "Withstood"));
            if failed {
                break;
            }
        }
        Ok(())
    }

    async fn trial(&self, lane: &mut Lane, trial: Trial) -> Option<Verdict> {
        let result = trial.run(lane).await;
        let verdict = result.as_ref().ok().copied();
        let outcome = result.map(|verdict| format!("{verdict:?}"));
        self.record(&trial.to_string(), &format!("--trial {trial}"), outcome);
        verdict
    }

    fn record(
        &self,
        name: &str,
        replay_flags: &str,
        result: Result<impl std::fmt::Display, Violation>,
    ) {
        let seconds = self.start.elapsed().as_secs();
        let time = format!("{:02}:{:02}", seconds / 60, seconds % 60);
        match &result {
            Ok(outcome) => println!("{time} {name}: {outcome}"),
            Err(violation) => {
                println!(
                    "{time} {name} FAILED: {violation}\nTo run it again: cargo xtask soak {replay_flags}"
                );
            }
        }
        let count = if result.is_ok() {
            &self.passed
        } else {
            &self.failed
        };
        count.update(|count| count + 1);
    }

    /// Prints the counts as Markdown tables.
    fn print_tables(&self) {
        let counts = self.tallies.each_ref().map(Tally::counts);
        let names = BTreeSet::from_iter(counts.iter().flat_map(BTreeMap::keys));
        let row = |name: &str, cells: [String; 3]| println!("| {name} | {} |", cells.join(" | "));
        if !names.is_empty() {
            println!();
            row("Count", Operator::ALL.map(|operator| operator.to_string()));
            println!("|---|---|---|---|");
            for name in names {
                let count =
                    |counts: &BTreeMap<_, usize>| counts.get(name).unwrap_or(&0).to_string();
                row(name, counts.each_ref().map(count));
            }
            let handovers = self.tallies.each_ref().map(Tally::handovers);
            let millis =
                |time: Option<&Duration>| time.map_or("-".into(), |t| t.as_millis().to_string());
            let medians = handovers.each_ref().map(|times| times.get(times.len() / 2));
            row("median handover, ms", medians.map(millis));
            let longest = handovers.each_ref().map(|times| times.last());
            row("longest handover, ms", longest.map(millis));
        }
        let pods = self.pods.counts();
        if !pods.is_empty() {
            println!("\n| In real pods | Count |\n|---|---|");
            (pods.iter()).for_each(|(name, count)| println!("| {name} | {count} |"));
        }
    }

    fn summarise(&self) -> anyhow::Result<()> {
        self.print_tables();
        let (passed, failed) = (self.passed.get(), self.failed.get());
        println!("\n{passed} passed, {failed} failed");
        ensure!(
            failed == 0,
            "a promise was broken; each failure above says how to run it again"
        );
        let quick = (self.tallies.iter().map(Tally::handovers)).all(|times| {
            times
                .get(times.len() / 2)
                .is_none_or(|median| *median < HANDOVER)
        });
        ensure!(quick, "the median handover took {HANDOVER:?} or longer");
        Ok(())
    }
}
