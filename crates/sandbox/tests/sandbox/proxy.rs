use std::time::{Duration, Instant};

use plimsoll_sandbox::{Action, eventually};

use crate::{config_map, shared};

#[tokio::test]
async fn a_write_is_stored_only_if_it_was_forwarded() {
    let (cluster, ns) = shared().await;
    let proxy = cluster.proxy(&cluster.kubeconfig()).await;
    let client = cluster.through(proxy.kubeconfig()).await;
    cluster.apply(&config_map(&ns, "first")).await;
    type Fault = fn() -> Action;
    let cases: [(&str, Fault, _, _); 5] = [
        ("conflict", || Action::status(409), Err(Some(409)), false),
        ("throttle", || Action::throttle(1), Err(Some(429)), false),
        ("reset", Action::reset, Err(None), false),
        ("lost", Action::lose_reply, Err(None), true),
        ("pass", Action::pass, Ok(()), true),
    ];
    for (name, action, expected, is_stored) in cases {
        proxy.set_rule(move |_| action());
        let reply = client.try_apply(&config_map(&ns, name)).await;
        assert_eq!(
            reply.map(drop).map_err(|error| error.code()),
            expected,
            "{name}"
        );
        let stored = cluster.get("ConfigMap", &format!("{ns}/a")).await;
        assert_eq!(stored["data"]["key"] == name, is_stored, "{name}");
    }
    let calls = proxy.take_calls();
    assert_eq!(calls.len(), 5);
    assert!(
        calls
            .iter()
            .all(|call| call.is_write() && call.resource == "configmaps" && call.namespace == ns)
    );
}

#[tokio::test]
async fn hooks_run_on_either_side_of_the_write() {
    let (cluster, ns) = shared().await;
    let proxy = cluster.proxy(&cluster.kubeconfig()).await;
    let (sender, seen) = std::sync::mpsc::channel();
    let (observer, name) = (cluster.clone(), format!("{ns}/a"));
    proxy.set_rule(move |call| {
        let look = || {
            let (observer, name, sender) = (observer.clone(), name.clone(), sender.clone());
            async move {
                let exists = !observer.get("ConfigMap", &name).await.is_null();
                sender.send(exists).unwrap();
            }
        };
        if call.is_write() {
            Action::pass().before(look()).after(look())
        } else {
            Action::pass()
        }
    });
    cluster
        .through(proxy.kubeconfig())
        .await
        .apply(&config_map(&ns, "1"))
        .await;
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn the_network_can_be_slow_hang_or_be_down() {
    let (cluster, _) = shared().await;
    let proxy = cluster.proxy(&cluster.kubeconfig()).await;
    let client = cluster.through(proxy.kubeconfig()).await;
    let version = || client.request("GET", "/version", None);

    proxy.set_latency(Duration::from_millis(100));
    let start = Instant::now();
    version().await.unwrap();
    assert!(start.elapsed() >= Duration::from_millis(100));
    proxy.set_latency(Duration::ZERO);

    proxy.down();
    assert_eq!(version().await.unwrap_err().code(), None);
    proxy.up();
    version().await.unwrap();

    proxy.set_rule(|_| Action::hang());
    assert!(
        tokio::time::timeout(Duration::from_millis(300), version())
            .await
            .is_err()
    );
}

#[tokio::test]
async fn watches_can_stall_end_and_expire() {
    let (cluster, ns) = shared().await;
    let proxy = cluster.proxy(&cluster.kubeconfig()).await;
    let client = cluster.through(proxy.kubeconfig()).await;
    let recorder = client.record("ConfigMap", &format!("{ns}/a")).await;

    eventually("a watch is open", || async {
        (proxy.stall_watches() == 1).then_some(())
    })
    .await;
    cluster.apply(&config_map(&ns, "1")).await;
    let arrival = || recorder.wait_for("the write", |object| object["data"]["key"] == "1");
    assert!(
        tokio::time::timeout(Duration::from_millis(300), arrival())
            .await
            .is_err()
    );
    assert_eq!(proxy.cut_watches(), 1);
    arrival().await;
    assert_eq!(recorder.gaps(), 0);

    assert_eq!(proxy.expire_watches(), 1);
    eventually("the client lists again", || async {
        (recorder.gaps() == 1).then_some(())
    })
    .await;
}
