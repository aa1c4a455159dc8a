//! Real OpenShift data, which is not part of the repository.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::{Need, error::fail, skip};

/// The variable that chooses a test's OpenShift CRDs: `generated`, the default, or `real`.
pub const TEST_CRDS: &str = "PLIMSOLL_TEST_CRDS";

/// The root of Plimsoll's own workspace. It is of no use to another project.
pub fn workspace_root() -> &'static Path {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    here.ancestors().nth(2).unwrap_or(here)
}

/// Where the real data is looked for: `$PLIMSOLL_TEST_DATA`, or `../shared/data` from the
/// workspace root. It may not exist.
pub fn data_folder() -> PathBuf {
    env::var_os("PLIMSOLL_TEST_DATA")
        .map_or_else(|| workspace_root().join("../shared/data"), PathBuf::from)
}

/// The [`data_folder`], for a test that is about the real data. Where it is absent, the test
/// [skips](skip).
pub fn test_data() -> Option<PathBuf> {
    let dir = data_folder();
    if !dir.is_dir() {
        let why = format!("there is no real OpenShift data at {}", dir.display());
        skip(Need::Data, why);
        return None;
    }
    Some(dir)
}

/// The [`data_folder`] if this is the run on OpenShift's own CRDs, in which a test may take other
/// real inputs in place of made-up ones too. It never skips.
pub fn real_inputs() -> Option<PathBuf> {
    let dir = data_folder();
    match &*env::var_os(TEST_CRDS).unwrap_or_default().to_string_lossy() {
        "" | "generated" => None,
        "real" if dir.is_dir() => Some(dir),
        "real" => fail(format!(
            "{TEST_CRDS} is real, but there is no real OpenShift data at {}",
            dir.display()
        )),
        other => fail(format!("{TEST_CRDS} is {other:?}, not generated or real")),
    }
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
