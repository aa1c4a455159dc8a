//! The release that is being applied.

use jiff::Timestamp;
use plimsoll_api::{CapabilitiesStatus, ClusterVersion, Release};
use plimsoll_featuregates::Gates;
use plimsoll_manifest::ObjectId;
use plimsoll_payload::{Payload, Selection, Selector};

use super::{candidate::record, context::Context, fetch::Fetch};
use crate::{
    Cause, Effect, Issue,
    admission::Event,
    flags::{self, Flag},
    prepare,
    rollout::{Report, Rollout},
    status::{self, Acceptance, Mode, Pass, Target},
    upgradeable::ADMIN_GATES,
    waits::Waits,
};

pub(super) struct Accepted {
    pub(super) release: Release,
    risks: String,
    verified: bool,
    state: State,
}

/// A release that has just been accepted, and what the history says of that.
pub(super) struct Admitted {
    pub(super) payload: Payload,
    pub(super) risks: String,
    pub(super) verified: bool,
}

enum State {
    /// An earlier process accepted it, and this one has yet to get its payload.
    Fetching(Fetch, Timestamp),
    Loaded(Box<Loaded>),
}

struct Loaded {
    payload: Payload,
    selector: Selector,
    selection: Selection,
    version_hash: String,
    ships_admin_gates: bool,
    rollout: Rollout,
}

impl Accepted {
    /// Starts with `resumed`, or else with the process's own release.
    pub(super) fn at_start(
        context: &Context,
        cluster_version: &ClusterVersion,
        resumed: Option<Release>,
        now: Timestamp,
    ) -> Self {
        let release = resumed.unwrap_or_else(|| context.own.clone());
        let fetch = Fetch::start(context, &Target::new(&release.version, &release.image));
        let since = Waits::read(cluster_version, &release.image).take(&image_id(&release));
        Self {
            release,
            risks: String::new(),
            verified: false,
            state: State::Fetching(fetch, since.map_or(now, |since| since.min(now))),
        }
    }

    /// Leaves this release for another.
    pub(super) fn update_to(
        &mut self,
        context: &Context,
        cluster_version: &ClusterVersion,
        gates: &Gates,
        admitted: Admitted,
    ) {
        let (policy, payload) = (&context.policy, admitted.payload);
        let selector = match &self.state {
            State::Loaded(now) => {
                policy.selector_for_update(cluster_version, gates, &now.selection, &payload)
            }
            State::Fetching(..) => policy.selector_for(cluster_version, gates, &payload),
        };
        (self.risks, self.verified) = (admitted.risks, admitted.verified);
        self.load(context, cluster_version, payload, selector, Mode::Updating);
    }

    /// Loads the payload once it has been fetched, and follows changes to its selection.
    pub(super) fn advance(
        &mut self,
        context: &Context,
        cluster_version: &ClusterVersion,
        gates: &Gates,
    ) {
        let selector_for =
            |payload: &Payload| context.policy.selector_for(cluster_version, gates, payload);
        match &mut self.state {
            State::Fetching(fetch, _) => {
                if let Some(Ok(payload)) = fetch.latest() {
                    let mode = Mode::at_start(&cluster_version.status, &self.release);
                    let selector = selector_for(&payload);
                    self.load(context, cluster_version, payload, selector, mode);
                }
            }
            State::Loaded(loaded) => {
                loaded.reselect(context, cluster_version, selector_for(&loaded.payload))
            }
        }
    }

    fn load(
        &mut self,
        context: &Context,
        cluster_version: &ClusterVersion,
        payload: Payload,
        selector: Selector,
        mode: Mode,
    ) {
        self.release = release_of(&payload, context.startup.is_on(&Flag::ReleaseArchitecture));
        let selection = payload.select(&selector);
        (selection.warnings().iter()).for_each(|warning| tracing::warn!("{warning}"));
        let loaded = Loaded::new(context, cluster_version, payload, selector, selection, mode);
        self.state = State::Loaded(Box::new(loaded));
        if !status::is_recorded(&cluster_version.status, &self.release)
            && let Some(acceptance) = self.acceptance()
        {
            record(context, cluster_version, &Event::of(&acceptance));
        }
    }

    /// Lets the rollout start, once the history names its release. `cluster_version` is as the server holds it.
    pub(super) fn begin(&self, cluster_version: &ClusterVersion) {
        if let State::Loaded(loaded) = &self.state
            && status::is_recorded(&cluster_version.status, &self.release)
        {
            loaded
                .rollout
                .begin(&Waits::read(cluster_version, &self.release.image));
        }
    }

    /// Stops applying. The report stays as it is.
    pub(super) fn halt(&self) {
        if let State::Loaded(loaded) = &self.state {
            loaded.rollout.halt();
        }
    }

    pub(super) fn is_loaded(&self) -> bool {
        matches!(self.state, State::Loaded(_))
    }

    /// `Multi` or Go's name. Until the payload has arrived, it is that of the operator's own release.
    pub(super) fn architecture(&self, context: &Context) -> &'static str {
        match &self.state {
            State::Loaded(loaded) => loaded.payload.release().architecture(),
            State::Fetching(..) => context.own_architecture,
        }
    }

    pub(super) fn ships_admin_gates(&self) -> bool {
        matches!(&self.state, State::Loaded(loaded) if loaded.ships_admin_gates)
    }

    fn acceptance(&self) -> Option<Acceptance> {
        let target = Target::new(&self.release.version, &self.release.image);
        match &self.state {
            State::Fetching(fetch, _) => {
                let (step, error) = fetch.latest()?.err()?;
                Some(Acceptance::Refused(target, step, error))
            }
            State::Loaded(loaded) => {
                let architecture = loaded.payload.release().architecture();
                Some(Acceptance::Accepted(target, architecture.into()))
            }
        }
    }

    pub(super) fn report(&self, cluster_version: &ClusterVersion) -> Report {
        let (fetch, since) = match &self.state {
            State::Loaded(loaded) => return loaded.rollout.report(),
            State::Fetching(fetch, since) => (fetch, *since),
        };
        let mut report = Report {
            stored_waits: Waits::read(cluster_version, &self.release.image),
            ..Report::default()
        };
        report.progress.mode = Mode::at_start(&cluster_version.status, &self.release);
        report.progress.catching_up = true;
        if let Some(Err((_, error))) = fetch.latest() {
            let image = &self.release.image;
            let message = format!("Could not get the payload of the accepted release {image}");
            let mut issue = Issue::new(
                Cause::Retrieval,
                Effect::FailAfterGrace,
                image,
                message,
                since,
            );
            issue.source = Some((String::new(), image_id(&self.release)));
            report.progress.issues.push(issue.with_detail(error));
        }
        report
    }

    /// The inputs of the status, except the risks and the result of a pending request.
    pub(super) fn pass(&self, context: &Context, report: &Report) -> Pass {
        let mut pass = Pass {
            release: self.release.clone(),
            accepted_risks: self.risks.clone(),
            verified: self.verified,
            progress: report.progress.clone(),
            acceptance: self.acceptance(),
            issues_condition: flags::issues_condition(&context.startup),
            issues_format: context.args.issues_format,
            accept_risks: context.accept_risks,
            ..Pass::default()
        };
        pass.evidence.architecture = context.startup.is_on(&Flag::ReleaseArchitecture);
        if let State::Loaded(loaded) = &self.state {
            let capabilities = loaded.selector.capabilities();
            let mut status = CapabilitiesStatus::default();
            status.enabled_capabilities = capabilities.enabled().map(Into::into).collect();
            status.known_capabilities = capabilities.known().map(Into::into).collect();
            pass.capabilities = Some(status);
            pass.implicit_capabilities = capabilities.implicit().map(Into::into).collect();
            pass.version_hash = Some(loaded.version_hash.clone());
        }
        pass
    }
}

impl Loaded {
    fn new(
        context: &Context,
        cluster_version: &ClusterVersion,
        payload: Payload,
        selector: Selector,
        selection: Selection,
        mode: Mode,
    ) -> Self {
        let gates = ObjectId::new("", "ConfigMap", ADMIN_GATES.0, ADMIN_GATES.1);
        let ships_admin_gates = selection
            .included()
            .any(|s| *s.id() == gates && !s.is_deletion());
        let steps = prepare::steps(&selection);
        let rollout = Rollout::new(
            &context.access,
            cluster_version,
            &payload,
            &selection,
            steps,
            mode,
        );
        Self {
            version_hash: selection.version_hash(),
            ships_admin_gates,
            payload,
            selector,
            selection,
            rollout,
        }
    }

    fn reselect(
        &mut self,
        context: &Context,
        cluster_version: &ClusterVersion,
        selector: Selector,
    ) {
        // An enabled capability stays enabled, even if the status does not list it yet.
        let enabled = self.selector.capabilities().enabled();
        let capabilities = selector.capabilities().clone().with_implicit(enabled);
        let selector = selector.with_capabilities(capabilities);
        if selector == self.selector {
            return;
        }
        let selection = self.payload.select(&selector);
        let is_new = |warning: &&_| !self.selection.warnings().contains(warning);
        (selection.warnings().iter().filter(is_new)).for_each(|w| tracing::warn!("{w}"));
        if selection.manifests() == self.selection.manifests() {
            (self.selector, self.selection) = (selector, selection);
            return;
        }
        let mode = match self.rollout.report().progress.mode {
            Mode::Initializing => Mode::Initializing,
            Mode::Updating | Mode::Reconciling => Mode::Updating,
        };
        let payload = self.payload.clone();
        *self = Self::new(context, cluster_version, payload, selector, selection, mode);
    }
}

pub(super) fn release_of(payload: &Payload, with_architecture: bool) -> Release {
    let facts = payload.release();
    let mut release = Release::new(facts.version(), payload.image());
    release.url = facts.url().unwrap_or_default().into();
    release.channels = facts.channels().into();
    if with_architecture && facts.is_multi_architecture() {
        release.architecture = facts.architecture().into();
    }
    release
}

/// What the wait for a payload is recorded under.
fn image_id(release: &Release) -> ObjectId {
    ObjectId::new("", "Release", "", &release.version)
}
