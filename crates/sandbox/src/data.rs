//! Real OpenShift data, which is not part of the repository.

use std::{
    env,
    io::Write,
    path::{Path, PathBuf},
};

use crate::error::fail;

/// The root of the workspace.
pub fn workspace_root() -> &'static Path {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    here.ancestors().nth(2).unwrap_or(here)
}

/// The folder of test data: `$PLIMSOLL_TEST_DATA`, or `../shared/data` from the workspace root.
///
/// Where it is absent this says so on the terminal and returns `None`, or fails the test if
/// `PLIMSOLL_REQUIRE_DATA=1`.
pub fn test_data() -> Option<PathBuf> {
    let dir = env::var_os("PLIMSOLL_TEST_DATA")
        .map_or_else(|| workspace_root().join("../shared/data"), PathBuf::from);
    if dir.is_dir() {
        return Some(dir);
    }
    if env::var_os("PLIMSOLL_REQUIRE_DATA").is_some_and(|value| value == "1") {
        fail(format!(
            "PLIMSOLL_REQUIRE_DATA=1, but there is no test data at {}",
            dir.display()
        ));
    }
    // Written directly, because the test harness hides what `eprintln!` prints in a passing test.
    let test = std::thread::current();
    let test = test
        .name()
        .filter(|name| *name != "main")
        .unwrap_or("tests on real data");
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {test}: no test data at {}",
        dir.display()
    );
    None
}

/// The folder of [`test_data`], or an early return from the test.
#[macro_export]
macro_rules! data_or_skip {
    () => {
        match $crate::test_data() {
            Some(dir) => dir,
            None => return,
        }
    };
}
