//! The commands on saved files: exit codes, pipes and terminals.

use std::{fs, process::Command};

use crate::run::{PLIMSOLL, end, example, from_dir, plimsoll};

const COMMANDS: [&str; 4] = ["status", "gates", "check", "wait"];

#[tokio::test]
async fn each_command_answers_in_text_and_json_and_has_examples() {
    for (command, code, start, field) in [
        ("status", 0, "Updating to 4.22.0: 85% applied", "verdict"),
        ("gates", 0, "4.22.0, feature set Default", "enabled"),
        (
            "check",
            0,
            "Passed: 0 violations, 1 warning in 5 operators",
            "findings",
        ),
        ("check --strict", 1, "Failed: 1 violation", "findings"),
        (
            "wait",
            1,
            "Not settled. Outstanding:\n  ClusterVersion",
            "outstanding",
        ),
    ] {
        let text = end(from_dir(&example(), command)).await;
        assert!(
            text.code == Some(code) && text.out.starts_with(start) && text.err.is_empty(),
            "{text:?}"
        );
        let json = end(from_dir(&example(), &format!("{command} -o json"))).await;
        assert!(
            json.code == Some(code) && !json.json()[field].is_null(),
            "{json:?}"
        );
        assert!(
            end(plimsoll(&format!("{command} --help")))
                .await
                .out
                .contains("Examples:\n  plimsoll ")
        );
    }
    let later = end(from_dir(&example(), "status --now 2026-03-12T15:02:00Z")).await;
    assert!(later.out.contains("1h elapsed"), "{later:?}");
}

#[tokio::test]
async fn bad_input_and_usage_exit_2_and_name_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    let refused = async |command: Command, cause: &str| {
        let ended = end(command).await;
        assert!(
            ended.code == Some(2) && ended.out.is_empty() && ended.err.contains(cause),
            "{ended:?}"
        );
    };
    for command in COMMANDS {
        refused(
            from_dir(dir.path(), command),
            &format!("{}: holds no", dir.path().display()),
        )
        .await;
    }
    fs::write(dir.path().join("co.yaml"), "a: 1\n b: 2\n").unwrap();
    for command in COMMANDS {
        refused(from_dir(dir.path(), command), "co.yaml:2:").await;
    }
    refused(from_dir(&example(), "status --watch"), "--watch").await;
    refused(
        from_dir(&example(), "wait --timeout soon"),
        "\"soon\" is not a duration",
    )
    .await;
    refused(from_dir(&example(), "check --skip flaping"), "flapping").await;
    refused(
        from_dir(&example(), "check --junit no/such/folder.xml"),
        "no/such/folder.xml: cannot be written",
    )
    .await;
    refused(plimsoll("status --kubeconfig no-such-file"), "no-such-file").await;
}

#[tokio::test]
async fn a_closed_pipe_changes_nothing_but_the_output() {
    for (command, code) in [
        ("status", 0),
        ("gates -o json", 0),
        ("check --strict", 1),
        ("wait", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = from_dir(&example(), command);
        command.stdout(writer);
        let ended = end(command).await;
        assert_eq!((ended.code, ended.err.as_str()), (Some(code), ""));
    }
}

#[tokio::test]
async fn a_clusters_control_characters_never_get_through() {
    let dir = tempfile::tempdir().unwrap();
    let noise = "\u{1b}]0;title\u{7}\u{9b}2J\r";
    let operator = serde_json::json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": format!("a{noise}")},
        "status": {
            "versions": [{"name": "operator", "version": noise}],
            "conditions": [{"type": "Degraded", "status": "True", "reason": noise, "message": noise}],
        },
    });
    let gates = serde_json::json!({
        "apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": {"name": "cluster"},
        "status": {"featureGates": [{"version": noise, "enabled": [{"name": noise}]}]},
    });
    fs::write(dir.path().join("all.json"), format!("{operator}\n{gates}")).unwrap();
    for command in COMMANDS {
        for format in ["text", "json"] {
            let ended = end(from_dir(dir.path(), &format!("{command} -o {format}"))).await;
            assert!(ended.out.contains("]0;title"), "{ended:?}");
            assert!(
                !ended.out.contains(|c: char| c.is_control() && c != '\n'),
                "{ended:?}"
            );
        }
    }
}

/// `script` gives the command a terminal of its own.
#[tokio::test]
async fn a_terminal_gets_colour_and_lines_that_fit() {
    assert!(
        !end(from_dir(&example(), "status"))
            .await
            .out
            .contains('\x1b')
    );
    if !Command::new("script")
        .arg("--version")
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return plimsoll_sandbox::skip(
            plimsoll_sandbox::Need::Script,
            "util-linux's script is not installed",
        );
    }
    let on_terminal = async |no_color: &str| {
        let mut command = Command::new("script");
        command.args([
            "-qec",
            r#"stty cols 50 rows 20; "$PLIMSOLL" status --from-dir "$DIR""#,
            "/dev/null",
        ]);
        command
            .env("PLIMSOLL", PLIMSOLL)
            .env("DIR", example())
            .env("SHELL", "/bin/sh");
        command.env("TERM", "xterm").env("NO_COLOR", no_color);
        end(command).await.out
    };
    assert!(on_terminal("").await.contains("\x1b[36mUpdating to 4.22.0"));
    let plain = on_terminal("1").await;
    assert!(
        plain.contains("Updating to 4.22.0") && !plain.contains('\x1b'),
        "{plain}"
    );
    assert!(
        plain.lines().all(|line| line.chars().count() <= 50),
        "{plain}"
    );
}

#[tokio::test]
async fn wait_refuses_arguments_with_which_it_could_never_end() {
    for (args, complaint) in [
        ("wait 4.22.0", "use --version 4.22.0"),
        ("wait co/dns", "cannot be a ClusterOperator's name"),
        ("wait dns --version=", "--version is empty"),
    ] {
        let ended = end(from_dir(&example(), args)).await;
        assert!(
            ended.code == Some(2) && ended.err.contains(complaint),
            "{ended:?}"
        );
    }
}

#[tokio::test]
async fn wait_on_a_file_with_only_a_cluster_version_is_not_settled() {
    let folder = tempfile::tempdir().unwrap();
    let saved = fs::read_to_string(example().join("clusterversion.yaml")).unwrap();
    let mut version = plimsoll_sandbox::yaml(&saved).remove(0);
    version["status"]["history"][0]["state"] = "Completed".into();
    version["status"]["conditions"][2]["status"] = "False".into();
    fs::write(folder.path().join("version.json"), version.to_string()).unwrap();
    let ended = end(from_dir(folder.path(), "wait")).await;
    let expected = "Not settled. Outstanding:\n  ClusterOperator: none was saved\n";
    assert_eq!((ended.code, &*ended.out), (Some(1), expected));
}
