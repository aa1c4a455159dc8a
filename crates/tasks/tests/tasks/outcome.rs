use plimsoll_tasks::failure_reason;

#[test]
fn any_name_gives_a_reason_in_camel_case() {
    for (task, reason) in [
        ("RequiredPools", "RequiredPoolsFailed"),
        ("cache_warm up", "CacheWarmUpFailed"),
        ("2nd", "Task2ndFailed"),
        ("ü", "TaskFailed"),
    ] {
        assert_eq!(failure_reason(task), reason);
    }
}
