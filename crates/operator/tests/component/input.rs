//! Folders that are refused, and folders as people really save them.

use std::{fs, os::unix::fs::symlink};

use plimsoll_sandbox::Process;

use crate::site::*;

/// Each case replaces one file of a good folder, and names what the error must say.
async fn assert_refused<const N: usize>(cases: [(&str, String, &str); N]) {
    let site = Site::new().await;
    for (file, text, expected) in cases {
        let good = fs::read_to_string(site.folder().join(file)).unwrap();
        site.write(file, &text);
        let operator = site.start("1.0");
        assert_eq!(operator.wait().await.code(), Some(2), "{text}");
        assert!(
            operator.logs().contains(expected) && !operator.logs().contains('\x1b'),
            "{text}\n{}",
            operator.logs()
        );
        site.write(file, &good);
    }
    assert_eq!(site.cluster.requests(&site.name).await, []);
}

#[tokio::test]
async fn a_bad_component_yaml_is_refused_with_line_and_cause_before_any_request() {
    let task = "tasks:\n- {name: A, manifests: [config.yaml]}";
    assert_refused([
        (
            "component.yaml",
            format!("name: a\n{task}\ntask: []"),
            "component.yaml:4:1: unknown key \"task\"",
        ),
        (
            "component.yaml",
            "name: a\ntasks:\n- name: A\n  manifests: [nothing.yaml]".into(),
            "component.yaml:4:15: cannot read ",
        ),
        (
            "component.yaml",
            format!("name: a\n{task}\n- {{name: A, manifests: [web.yaml.gotmpl]}}"),
            "component.yaml:4:4: duplicate task \"A\": line 3",
        ),
        (
            "component.yaml",
            format!("name: A_b\n{task}"),
            "component.yaml:1:1: \"A_b\" must be 1 to 54 lower-case",
        ),
        (
            "component.yaml",
            format!("name: a\noperands: {{web: 4.10}}\n{task}"),
            "write \"4.10\" in quotes",
        ),
        (
            "component.yaml",
            format!("name: a\noperands: {{operator: x}}\n{task}"),
            "is the operator's own",
        ),
        (
            "component.yaml",
            format!("apiVersion: plimsoll.dev/v2\nname: a\n{task}"),
            "apiVersion must be plimsoll.dev/v1",
        ),
        (
            "component.yaml",
            "name: a\ntasks:\n- {name: A, manifests: [config.yaml], timeout: soon}".into(),
            "component.yaml:3:39: \"soon\" is not a duration",
        ),
        (
            "component.yaml",
            "name: a\ntasks:\n- {name: RenderConfig, manifests: [config.yaml]}".into(),
            "is kept for reading this file",
        ),
        (
            "component.yaml",
            "name: a\ntasks: []".into(),
            "at least one task",
        ),
        ("component.yaml", String::new(), "component.yaml: is empty"),
    ])
    .await;
}

#[tokio::test]
async fn a_bad_manifest_is_refused_with_file_line_and_cause_before_any_request() {
    let twice = format!("{0}\n---\n{0}", config_map("a", "b"));
    assert_refused([
        (
            "config.yaml",
            twice,
            "config.yaml:3: duplicate object ConfigMap settings: it is also at ",
        ),
        (
            "config.yaml",
            "kind: ConfigMap\n  data: [".into(),
            "config.yaml:2:",
        ),
        (
            "config.yaml",
            "# nothing\n".into(),
            "the task \"Config\" has no manifests",
        ),
        (
            "config.yaml",
            "{apiVersion: v1, kind: \"\\e[2J\", metadata: {name: a/b}}".into(),
            "config.yaml:1:",
        ),
        (
            "web.yaml.gotmpl",
            "a: b\nc: {{ .Operands.typo }}".into(),
            "web.yaml.gotmpl:2",
        ),
        ("web.yaml.gotmpl", "a: {{ if }}".into(), "web.yaml.gotmpl:1"),
    ])
    .await;
}

#[tokio::test]
async fn a_broken_kubeconfig_or_election_is_bad_usage() {
    let site = Site::new().await;
    site.write("broken", "users: [{user: {token: s3cret}\n");
    let broken = format!("--kubeconfig={}", site.folder().join("broken").display());
    for (flag, expected) in [
        (&*broken, "broken: "),
        ("--context=none", "none"),
        ("--leader-elect-renew-deadline=1h", "must exceed"),
    ] {
        let operator = Process::spawn(site.command("1.0").arg(flag));
        assert_eq!(operator.wait().await.code(), Some(2), "{flag}");
        assert!(
            operator.logs().contains(expected) && !operator.logs().contains("s3cret"),
            "{}",
            operator.logs()
        );
    }
}

#[tokio::test]
async fn a_mounted_config_map_from_windows_is_read_and_reread() {
    let site = Site::new().await;
    let folder = site.folder();
    let mount = |revision: &str, greeting: &str| {
        let files = folder.join(revision);
        fs::create_dir_all(files.join("all")).unwrap();
        let text = format!(
            "\u{feff}name: {}\r\ntasks:\r\n- name: All\r\n  manifests: [all/]\r\n",
            site.name
        );
        fs::write(
            files.join("component.yaml"),
            text.encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        )
        .unwrap();
        // Only *.gotmpl is a template: alert rules hold braces.
        fs::write(
            files.join("all/settings.YML"),
            format!(
                "\u{feff}# note\r\n---\r\n{}\r\n",
                config_map("greeting", greeting)
            ),
        )
        .unwrap();
        fs::write(files.join("all/README.md"), "not a manifest").unwrap();
        symlink(revision, folder.join("..data_tmp")).unwrap();
        fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    };
    mount("..one", "{{ $labels.pod }}");
    fs::remove_file(folder.join("component.yaml")).unwrap();
    for name in ["component.yaml", "all"] {
        symlink(format!("..data/{name}"), folder.join(name)).unwrap();
    }
    let _operator = site.install().await;
    assert_eq!(
        site.cluster.get("ConfigMap", &site.id("settings")).await["data"]["greeting"],
        "{{ $labels.pod }}"
    );
    mount("..two", "second");
    fs::remove_dir_all(folder.join("..one")).unwrap();
    site.cluster
        .wait_for("ConfigMap", &site.id("settings"), "the new value", |map| {
            map["data"]["greeting"] == "second"
        })
        .await;
}
