//! The flags and times of the election.

use std::time::Duration;

use crate::{Error, parse_duration};

/// Whether, and how quickly, to elect a leader.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Leader election")]
pub struct ElectionArgs {
    /// Hold a Lease, so that only one process works at a time [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    leader_elect: Option<bool>,

    /// How long others wait for a leader that has stopped renewing [default: 137s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    leader_elect_lease_duration: Option<Duration>,

    /// How long a leader goes on without a renewal [default: 107s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    leader_elect_renew_deadline: Option<Duration>,

    /// How often a leader renews [default: 26s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    leader_elect_retry_period: Option<Duration>,
}

/// The lease duration, renew deadline and retry period that hold where no flag says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeaseTiming {
    pub(crate) duration: Duration,
    pub(crate) renew_deadline: Duration,
    pub(crate) retry_period: Duration,
}

impl LeaseTiming {
    /// 137, 107 and 26 seconds: a leader outlasts an API server that is away for 78.
    pub const HIGHLY_AVAILABLE: Self = Self::seconds(137, 107, 26);
    /// 270, 240 and 60 seconds, for a cluster with one control-plane node.
    pub const SINGLE_REPLICA: Self = Self::seconds(270, 240, 60);

    const fn seconds(duration: u64, renew_deadline: u64, retry_period: u64) -> Self {
        Self {
            duration: Duration::from_secs(duration),
            renew_deadline: Duration::from_secs(renew_deadline),
            retry_period: Duration::from_secs(retry_period),
        }
    }
}

impl ElectionArgs {
    /// `None` if there is to be no election.
    pub(crate) fn timing(&self, default: LeaseTiming) -> Result<Option<LeaseTiming>, Error> {
        let timing = LeaseTiming {
            duration: self.leader_elect_lease_duration.unwrap_or(default.duration),
            renew_deadline: self
                .leader_elect_renew_deadline
                .unwrap_or(default.renew_deadline),
            retry_period: self
                .leader_elect_retry_period
                .unwrap_or(default.retry_period),
        };
        let LeaseTiming {
            duration,
            renew_deadline,
            retry_period,
        } = timing;
        if duration <= renew_deadline || renew_deadline <= retry_period {
            return Err(Error::usage(format!(
                "the lease duration ({duration:?}) must exceed the renew deadline ({renew_deadline:?}), \
                 and that the retry period ({retry_period:?})"
            )));
        }
        Ok(self.leader_elect.unwrap_or(true).then_some(timing))
    }
}
