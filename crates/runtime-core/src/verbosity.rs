//! A log level that a cluster asks for while the process runs.

use parking_lot::RwLock;
use tracing::Level;

static REQUESTED: RwLock<Option<Level>> = RwLock::new(None);

/// Ask for more log lines than the command line did, or with `None` for no more.
pub fn request_log_level(level: Option<Level>) {
    *REQUESTED.write() = level;
}

/// What [`request_log_level`] last asked for. The program's log filter should honour it.
pub fn requested_log_level() -> Option<Level> {
    *REQUESTED.read()
}
