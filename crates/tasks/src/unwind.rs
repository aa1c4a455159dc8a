//! A panic is a failure of one task, not of the process.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use crate::{Failure, Outcome};

pub(crate) async fn guarded(task: impl Future<Output = Outcome>) -> Outcome {
    AssertUnwindSafe(task)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<&str>()
                .copied()
                .or_else(|| panic.downcast_ref::<String>().map(String::as_str))
                .unwrap_or("no message");
            Failure::new(format_args!("the task panicked: {text}")).into()
        })
}
