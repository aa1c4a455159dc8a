//! The operator is killed at its writes.

use std::sync::{Arc, OnceLock};

use plimsoll_sandbox::{
    Action, MachineConfigRelease as Release, Process, Signal, Signaller, eventually,
};

use crate::site::{BINARY, Site, assert_smooth, flag};

#[tokio::test]
async fn an_update_survives_being_killed_again_and_again() {
    let (site, _pools, operator) = Site::installed().await;
    let [one, two] = ["1", "2"].map(Release::new);
    operator.terminate().await;
    site.stage(&two).await;
    let history = site.record_status().await;
    let check = site.check(BINARY, &["machine-config"]).await;
    let proxy = site.proxy(&site.kubeconfig).await;

    // Each life ends at its first write to an object that the update has to change.
    for (resource, name) in [
        ("clusteroperators", "machine-config"),
        ("daemonsets", "machine-config-daemon"),
        ("deployments", "machine-config-controller"),
        ("controllerconfigs", "machine-config-controller"),
        ("daemonsets", "machine-config-server"),
    ] {
        for lands in [false, true] {
            let victim = Arc::new(OnceLock::<Signaller>::new());
            let target = victim.clone();
            proxy.set_rule(move |call| {
                if !(call.is_write() && call.resource == resource && call.name == name) {
                    return Action::pass();
                }
                let target = target.clone();
                let kill = async move { target.wait().signal(Signal::KILL) };
                if lands {
                    Action::lose_reply().after(kill)
                } else {
                    Action::reset().before(kill)
                }
            });
            let operator = Process::spawn(
                two.command(BINARY.as_ref(), proxy.kubeconfig(), &site.images_json())
                    .arg("--leader-elect=false"),
            );
            victim.set(operator.signaller()).unwrap();
            eventually(&format!("it writes {resource}/{name}"), || async {
                operator.status()
            })
            .await;
        }
    }
    let _operator = Process::spawn(&site.command(&two));
    site.at(&two).await;
    assert_smooth(&history, &[&one, &two]).await;
    assert_eq!(
        history
            .changes(|operator| flag(operator, "Progressing"))
            .await,
        ["False", "True", "False"]
    );
    assert_eq!(
        site.get("ControllerConfig", "machine-config-controller")
            .await["metadata"]["generation"],
        2
    );
    check.passes().await;
}
