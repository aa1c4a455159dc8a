//! containerd and the kubelet, in mount and process namespaces of their own.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use super::{
    ADDRESS, NAME,
    namespaces::{Namespaces, nsenter},
};
use crate::{Error, cleanup::OwnedChild, server::spawn};

/// What the first process prints once the network is set up.
pub(super) const NETWORK_IS_UP: &str = "the node's network is up";

const PATH: &str = "/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const SOCKET: &str = "unix:///run/containerd/containerd.sock";

/// The node's root may not read the user's folders, so its files arrive as an archive on standard
/// input. All that it writes is in memory, and ends with this process, as every pod does.
const INIT: &str = r#"set -e
for folder in /run /var/lib /var/log /opt; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
mount -t tmpfs tmpfs /tmp
mount --make-rshared /
tar -x -C /opt
busybox hostname "$1"
busybox ip link set lo up
busybox ip address add "$2/32" dev lo
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
echo "$3"
SSL_CERT_FILE=/opt/ca.crt containerd --config /opt/containerd.toml &
wait $!"#;

/// Starts the first process, and containerd. `programs` are copied to `/opt/bin`.
pub(super) fn start(
    namespaces: &Namespaces,
    dir: &Path,
    programs: &[PathBuf],
    kubeconfig: &Path,
    pause_image: &str,
    tls_port: u16,
) -> Result<OwnedChild, Error> {
    let archive = dir.join("node.tar");
    let authority = dir.join("ca.crt");
    let files = [
        (
            "ca.crt",
            fs::read_to_string(&authority).map_err(Error::file(&authority))?,
        ),
        ("containerd.toml", containerd_config(pause_image, tls_port)),
        ("kubelet.json", kubelet_config().to_string()),
        ("cni/10-pods.conflist", network_config().to_string()),
        (
            "kubeconfig",
            fs::read_to_string(kubeconfig).map_err(Error::file(kubeconfig))?,
        ),
    ];
    pack(&archive, programs, &files).map_err(Error::file(&archive))?;
    let mut init = namespaces.as_root("unshare");
    init.args(["--mount", "--pid", "--uts", "--ipc", "--mount-proc"])
        .args(["--kill-child", "env", "-i", &format!("PATH={PATH}")])
        .args(["sh", "-c", INIT, "sh", NAME, ADDRESS, NETWORK_IS_UP]);
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", r#"exec < "$0"; rm -- "$0"; exec "$@""#])
        .arg(archive)
        .arg(init.get_program())
        .args(init.get_args())
        .current_dir("/");
    spawn(&command, &dir.join("containerd.log"))
}

/// Runs one of the node's programs as its root. `runtime` is the process that [`start`] gave.
pub(super) fn command(runtime: u32, program: &str) -> Command {
    let mut command = nsenter(runtime);
    command
        .args(["--mount", "--uts", "--ipc"])
        .arg(format!("--pid=/proc/{runtime}/ns/pid_for_children"))
        .args(["env", "-i", &format!("PATH={PATH}"), program]);
    command
}

pub(super) fn kubelet(runtime: u32) -> Command {
    let mut command = command(runtime, "kubelet");
    command.args([
        "--config=/opt/kubelet.json",
        "--kubeconfig=/opt/kubeconfig",
        &format!("--node-ip={ADDRESS}"),
    ]);
    command
}

fn pack(archive: &Path, programs: &[PathBuf], files: &[(&str, String)]) -> io::Result<()> {
    let mut tar = tar::Builder::new(File::create(archive)?);
    let header = |size, mode| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(1);
        header
    };
    for program in programs {
        let (file, name) = (File::open(program)?, program.file_name());
        let path = Path::new("bin").join(name.unwrap_or_default());
        tar.append_data(&mut header(file.metadata()?.len(), 0o755), path, file)?;
    }
    for (name, text) in files {
        tar.append_data(&mut header(text.len() as u64, 0o600), name, text.as_bytes())?;
    }
    tar.finish()
}

/// containerd speaks plain HTTP to a registry on loopback, unless it is told otherwise.
fn containerd_config(pause_image: &str, tls_port: u16) -> String {
    format!(
        r#"version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause_image}"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/bin"
conf_dir = "/opt/cni"
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."127.0.0.1:{tls_port}"]
endpoint = ["https://127.0.0.1:{tls_port}"]
"#
    )
}

fn network_config() -> Value {
    let ipam =
        json!({"type": "host-local", "subnet": "10.1.0.0/24", "routes": [{"dst": "10.0.0.0/8"}]});
    json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": ipam}]})
}

fn kubelet_config() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": SOCKET,
        "featureGates": {"KubeletInUserNamespace": true, "KubeletCrashLoopBackOffMax": true},
        // The stock limit of five minutes would make a test wait for a pod that has crashed often.
        "crashLoopBackOff": {"maxContainerRestartPeriod": "10s"},
        "address": ADDRESS,
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "failSwapOn": false,
        "localStorageCapacityIsolation": false,
        "makeIPTablesUtilChains": false,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        "registryPullQPS": 0,
    })
}
