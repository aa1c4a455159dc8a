//! What an install reads from a cluster, and writes to it.

use std::{convert::Infallible, time::Duration};

use jiff::{SignedDuration, Timestamp};
use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::{NAME, NAMESPACE, cluster};
use plimsoll_health::{Diagnosis, Pod};
use plimsoll_inspect::{Error, term::note};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Query, Request, Resource, Trigger, Watch};
use plimsoll_tasks::Backoff;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::objects::{Objects, is_plimsoll_deployment};

/// The operator's field manager, so that it takes these objects over as if it had created them.
const MANAGER: &str = "plimsoll-cluster-version";
/// For how long a write is repeated after a transient error. A new CRD takes a moment to be served.
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);

/// The objects of an earlier install, if the cluster has any.
pub(super) struct ExistingInstall {
    cluster_version: Option<ClusterVersion>,
    deployment: Option<Value>,
    /// Who holds the operator's Lease.
    leader: Option<String>,
}

async fn get(client: &Client, path: String) -> Result<Option<Value>, ApiError> {
    use ErrorKind::{NamespaceMissing, NoSuchKind, NotFound};
    match client.send(&Request::get(path)).await {
        Err(error) if matches!(error.kind(), NotFound | NoSuchKind | NamespaceMissing) => Ok(None),
        reply => reply?.json().map(Some),
    }
}

impl ExistingInstall {
    pub(super) async fn read(client: &Client) -> Result<Self, ApiError> {
        let deployments = Resource::new("apps/v1", "Deployment", "deployments");
        let leases = Resource::new("coordination.k8s.io/v1", "Lease", "leases");
        let (cluster_version, deployment, lease) = tokio::try_join!(
            get(client, Resource::of::<ClusterVersion>().path("", "version")),
            get(client, deployments.path(NAMESPACE, NAME)),
            get(client, leases.path(NAMESPACE, "version")),
        )?;
        let now = Timestamp::now() + client.clock_offset().unwrap_or_default();
        let leader = lease.and_then(|lease| {
            let spec = &lease["spec"];
            let renewed: Timestamp = spec["renewTime"].as_str()?.parse().ok()?;
            let duration = SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64()?);
            let holder = spec["holderIdentity"].as_str()?;
            (!holder.is_empty() && now.duration_since(renewed) < duration).then(|| holder.into())
        });
        let cluster_version = (cluster_version.map(serde_json::from_value).transpose())
            .map_err(|error| ApiError::new(ErrorKind::Decode, error))
            .map_err(|error| error.context("cannot read the ClusterVersion"))?;
        Ok(Self {
            cluster_version,
            deployment,
            leader,
        })
    }

    /// Fails with the reason if the release `image` may not be installed here.
    pub(super) fn check_allows(&self, image: &str) -> Result<(), String> {
        let other = |who: &str| {
            Err(format!(
                "the cluster has another cluster-version operator, {who}; nothing was changed"
            ))
        };
        match (&self.deployment, &self.leader) {
            (Some(deployment), _) if !is_plimsoll_deployment(deployment) => {
                return other(&format!("the Deployment {NAMESPACE}/{NAME}"));
            }
            (None, Some(leader)) => {
                return other(&format!(
                    "{leader}, which holds the Lease {NAMESPACE}/version"
                ));
            }
            _ => {}
        }
        let status = self.cluster_version.as_ref().map(|found| &found.status);
        let running = (self.deployment.as_ref()).and_then(|found| {
            found
                .pointer("/spec/template/spec/containers/0/image")?
                .as_str()
        });
        let images = [status.map(|status| &*status.desired.image), running];
        let mut images = images.into_iter().flatten();
        let Some(present) = images.find(|found| !found.is_empty() && *found != image) else {
            return Ok(());
        };
        let remedy = match status.and_then(|status| status.last_completed()) {
            Some(_) => format!("To move to this one, run `plimsoll update --to-image {image}`"),
            None => format!(
                "Its install has not completed; to give it up, delete the ClusterVersion version with \
                 --cascade=orphan, and then the Deployment {NAMESPACE}/{NAME}"
            ),
        };
        Err(format!(
            "the cluster has another release, {present}; nothing was changed. {remedy}"
        ))
    }
}

/// Creates what is missing, and brings the credentials up to date. Returns how many objects it created.
pub(super) async fn create(client: &Client, objects: &Objects) -> Result<usize, Error> {
    let mut created = 0;
    for object in &objects.settings {
        created += usize::from(ensure(client, object, "plimsoll", true).await?);
    }
    for object in objects.operator(&cluster::settings(client).await?)? {
        // An operator whose image cannot be pulled cannot correct its own pull secret.
        let is_secret = object["kind"] == "Secret";
        created += usize::from(ensure(client, &object, MANAGER, is_secret).await?);
    }
    Ok(created + usize::from(ensure(client, &objects.cluster_version, "plimsoll", false).await?))
}

/// Creates the object if it is missing, and returns whether it was. An existing object is left
/// alone, except for its data if `update_data` is set.
async fn ensure(
    client: &Client,
    object: &Value,
    manager: &str,
    update_data: bool,
) -> Result<bool, ApiError> {
    let [api_version, kind, namespace, name] = [
        "/apiVersion",
        "/kind",
        "/metadata/namespace",
        "/metadata/name",
    ]
    .map(|at| {
        object
            .pointer(at)
            .and_then(Value::as_str)
            .unwrap_or_default()
    });
    let attempt = async || {
        let served = client.discover(api_version, kind).await?;
        let path = served.resource().path(namespace, name);
        let (request, is_new) = match get(client, path.clone()).await? {
            None => (Request::apply(path, manager, object.to_string()), true),
            Some(live) if update_data && live["data"] != object["data"] => {
                let patch = json!({"data": object["data"]}).to_string();
                (Request::merge_patch(path, patch), false)
            }
            Some(_) => return Ok(false),
        };
        client.send(&request).await.map(|_| is_new)
    };
    let end = Instant::now() + RETRY_TIMEOUT;
    let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));
    loop {
        match attempt().await {
            Err(error) if error.is_transient() && Instant::now() < end => {
                client.forget_discovery(api_version);
                sleep(backoff.next_delay()).await;
            }
            result => {
                return result
                    .map_err(|error| error.context(format!("cannot write {kind} {name}")));
            }
        }
    }
}

/// Reports why the operator's pod does not run. Until it runs, the ClusterVersion has no status.
pub(super) async fn report_operator_pod(client: &Client) -> Infallible {
    let (changed, mut reported) = (Trigger::new(), String::new());
    let query = Query::new(Resource::new("v1", "Pod", "pods")).namespace(NAMESPACE);
    let query = query.labels(format!("app.kubernetes.io/name={NAME}"));
    let pods = Watch::<Pod>::start(client, query, &changed);
    loop {
        // Some causes count only once they have lasted.
        let _ = timeout(Duration::from_secs(5), changed.fired()).await;
        let pods = pods.list().unwrap_or_default();
        if let Some(diagnosis) = Diagnosis::of(pods.iter().map(|pod| &**pod), Timestamp::now())
            && diagnosis.text() != reported
        {
            reported = diagnosis.text().to_owned();
            note(&format!("The operator does not run: {reported}"));
        }
    }
}
