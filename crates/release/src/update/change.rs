//! What to write to the ClusterVersion. Nothing here sends it.

use jiff::Timestamp;
use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::{preconditions, status::condition::RELEASE_ACCEPTED};
use plimsoll_inspect::Error;
use plimsoll_updates::{Waiver, Window};
use serde_json::{Value, json};

use super::{
    Args,
    args::Hours,
    target::{self, Choice, Request},
};

#[derive(Debug, Default)]
pub(super) struct Change {
    /// A merge patch that withdraws a refused request before it is repeated. The operator then
    /// evaluates it again, and the earlier refusal cannot be mistaken for the new answer.
    pub(super) withdrawal: Option<Value>,
    /// The merge patch.
    pub(super) patch: Option<Value>,
    pub(super) summary: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Change {
    /// `image` is that of `--to-image`, by digest.
    pub(super) fn decide(
        args: &Args,
        cluster: &ClusterVersion,
        image: Option<String>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let mut change = Self::default();
        if let Some(channel) = &args.channel {
            change.set_channel(cluster, channel.trim());
        }
        let window = match &args.window {
            Some(hours) => change.set_window(hours),
            None => Window::of(cluster).ok().flatten(),
        };
        match target::choose(args, cluster, image)? {
            Choice::Unchanged if args.clear => change.clear(cluster),
            Choice::Unchanged => {}
            Choice::UpToDate(message) => change.summary.push(message),
            Choice::Request(request) => {
                change.request(cluster, &request);
                let opening = window.and_then(|window| window.next_opening(now));
                if let Some(opening) = opening
                    && !request.force
                    && !request.is_accepted(&cluster.status)
                {
                    let message = format!("It waits for the maintenance window, until {opening}");
                    change.summary.push(message);
                }
            }
        }
        Ok(change)
    }

    fn spec(&mut self, field: &str) -> &mut Value {
        &mut self.patch.get_or_insert_default()["spec"][field]
    }

    fn annotate(&mut self, key: &str, value: Option<String>) {
        self.patch.get_or_insert_default()["metadata"]["annotations"][key] = value.into();
    }

    fn set_channel(&mut self, cluster: &ClusterVersion, channel: &str) {
        if channel.is_empty() || channel.eq_ignore_ascii_case("none") {
            *self.spec("channel") = Value::Null;
            return self.summary.push("Removed the channel".into());
        }
        *self.spec("channel") = channel.into();
        self.summary.push(format!("Set the channel to {channel}"));
        let release = &cluster.status.desired;
        if !release.channels.is_empty() && !release.channels.iter().any(|name| name == channel) {
            self.warnings.push(format!(
                "{} is not known to be in {channel}; its channels are {}",
                release.version,
                release.channels.join(", ")
            ));
        }
    }

    fn set_window(&mut self, hours: &Hours) -> Option<Window> {
        let (window, message) = match hours {
            Hours::Any => (None, "Removed the maintenance window".into()),
            Hours::Within(window) => (
                Some(window.clone()),
                format!("Set the maintenance window to {window}"),
            ),
        };
        self.annotate(Window::ANNOTATION, window.as_ref().map(Window::to_string));
        self.summary.push(message);
        window
    }

    fn clear(&mut self, cluster: &ClusterVersion) {
        *self.spec("desiredUpdate") = no_request(cluster);
        self.annotate(Waiver::ANNOTATION, None);
        self.summary.push(match Request::of(cluster) {
            Some(request) => format!("Withdrew the request for {}", request.label()),
            None => "No update is requested".into(),
        });
        if let Some(version) = under_way(cluster) {
            let warning = format!("the update to {version} has started, and goes on");
            self.warnings.push(warning);
        }
    }

    /// Writes every field of a request, so that nothing is left of the one before.
    fn request(&mut self, cluster: &ClusterVersion, request: &Request) {
        *self.spec("desiredUpdate") = fields(request);
        let target = match request.image.as_str() {
            "" => &request.version,
            image => image,
        };
        let waiver = Some(Waiver::new(target, request.waived.iter().copied()))
            .filter(|waiver| !waiver.checks().is_empty());
        self.annotate(Waiver::ANNOTATION, waiver.map(|waiver| waiver.to_string()));

        let (status, label) = (&cluster.status, request.label());
        if request.is_accepted(status) {
            return self.summary.push(match under_way(cluster) {
                Some(version) => format!("The update to {version} is already under way"),
                None => format!("The cluster is already at {}", status.desired.version),
            });
        }
        let mut message = format!("Requested the update to {label}");
        if !request.version.is_empty() && !request.image.is_empty() {
            message += &format!(" ({})", request.image);
        }
        self.summary.push(message);

        let is_refused = (status.condition(RELEASE_ACCEPTED)).is_some_and(|c| c.is_false());
        if is_refused && Request::of(cluster).is_some_and(|r| request.is_for(&r.version, &r.image))
        {
            self.withdrawal = Some(json!({"spec": {"desiredUpdate": no_request(cluster)}}));
        }
        if let Some(version) = under_way(cluster) {
            let warning = format!("the update to {version} has not completed");
            self.warnings.push(warning);
        }
        if request.force {
            let warning = "--force passes the signature and every precondition";
            self.warnings.push(warning.into());
        } else if !request.version.is_empty() {
            self.warn_of_preconditions(cluster, request);
        }
    }

    fn warn_of_preconditions(&mut self, cluster: &ClusterVersion, request: &Request) {
        for finding in preconditions::check(cluster, &request.version) {
            let name = finding.name();
            if finding.blocks() && !request.waived.iter().any(|check| check.name() == name) {
                let cause = Vec::from_iter(finding.message().split_whitespace()).join(" ");
                let warning = format!("{name} blocks it for now ({cause}); see --waive");
                self.warnings.push(warning);
            }
        }
    }
}

/// The version of an update that was accepted and has not completed.
fn under_way(cluster: &ClusterVersion) -> Option<&str> {
    let newest = cluster.status.history.first()?;
    (!newest.is_completed()).then_some(&newest.version)
}

fn fields(request: &Request) -> Value {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    json!({
        "version": given(&request.version),
        "image": given(&request.image),
        "architecture": given(&request.architecture),
        "force": request.force.then_some(true),
    })
}

/// As with `oc`, clearing a request keeps the risks that an administrator has accepted.
fn no_request(cluster: &ClusterVersion) -> Value {
    let update = cluster.spec.desired_update.as_ref();
    let accepted = update.and_then(|update| update.extra.get("acceptRisks")?.as_array());
    match accepted.is_some_and(|risks| !risks.is_empty()) {
        true => fields(&Request::default()),
        false => Value::Null,
    }
}
