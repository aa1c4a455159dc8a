//! The cluster's TLS profile, for the operator's own listener.

use plimsoll_api::ApiServer;
use plimsoll_runtime::{Client, Query, TlsProfile, Trigger, Watch};

const NAME: &str = "cluster";

/// Keeps `listener` at the profile of the APIServer until the future is dropped. While that object
/// cannot be read, the last profile stays.
pub(crate) async fn follow_tls_profile(client: Client, listener: TlsProfile) {
    let changed = Trigger::new();
    let watch = Watch::<ApiServer>::start(&client, Query::of::<ApiServer>().name(NAME), &changed);
    loop {
        changed.fired().await;
        match watch.get("", NAME) {
            Ok(Some(server)) if binds_all_components(&server) => {
                let profile = server.spec.tls_security_profile.clone().unwrap_or_default();
                listener.set(profile.min_version(), &profile.cipher_suites());
            }
            Ok(_) => listener.clear(),
            Err(_) => {}
        }
    }
}

/// Whether `spec.tlsAdherence` applies the profile to every component. An unknown value does.
fn binds_all_components(server: &ApiServer) -> bool {
    let adherence = server
        .spec
        .extra
        .get("tlsAdherence")
        .and_then(|value| value.as_str());
    !matches!(adherence, None | Some("" | "LegacyAdheringComponentsOnly"))
}
