//! Against files saved from a cluster. `live` compares their answers with a real server's.

use plimsoll_sandbox::workspace_root;

use crate::given::{Release, config_map, object, plan, second};

#[tokio::test]
async fn preconditions_are_checked_and_what_was_not_saved_is_not_guessed() {
    let example = workspace_root().join("examples/saved-cluster");
    for (version, code, text) in [
        ("4.22.1", 0, "4.22.0 → 4.22.1: 1 unknown"),
        ("4.24.0", 1, "Refused  MultipleMinorVersionsUpdate"),
        ("4.20.0", 1, "4.22.0 → 4.20.0 would be refused"),
    ] {
        let release = Release::new(version).with("10_a_1", &config_map("a", "", "1"));
        let ended = plan(&[release.path(), "--from-dir", example.to_str().unwrap()]).await;
        assert!(ended.code == code && ended.out.contains(text), "{ended:?}");
        assert!(ended.out.contains("1 manifest: it was not saved"));
    }
}

#[tokio::test]
async fn a_folder_without_the_clusters_settings_says_what_is_assumed() {
    let dir = tempfile::tempdir().unwrap();
    // "7 bytes long", which is all that a must-gather keeps of a value.
    let redacted = object("Secret", "login", "", "data: {password: NyBieXRlcyBsb25n}");
    std::fs::write(dir.path().join("secrets.yaml"), redacted).unwrap();
    let ended = plan(&[second().path(), "--from-dir", dir.path().to_str().unwrap()]).await;
    assert_eq!(ended.code, 0);
    for text in [
        "Default is assumed",
        "ClusterVersion: none was saved",
        "its values were not saved",
    ] {
        assert!(ended.out.contains(text), "{text}: {ended:?}");
    }
}
