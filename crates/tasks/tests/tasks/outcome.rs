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

#[test]
fn a_result_becomes_an_outcome() {
    use plimsoll_tasks::{Failure, Outcome, Wait};

    #[derive(Debug)]
    struct Unreadable(std::io::Error);
    impl std::fmt::Display for Unreadable {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("cannot read the key")
        }
    }
    impl std::error::Error for Unreadable {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }

    let (failed, waiting) = (
        |text| Outcome::from(Failure::new(text)),
        Outcome::from(Wait::new("pods")),
    );
    assert_eq!(Outcome::from(Ok::<(), String>(())), Outcome::Done);
    assert_eq!(Outcome::from(Ok::<_, String>(waiting.clone())), waiting);
    assert_eq!(Outcome::from(Err::<(), _>("no quota")), failed("no quota"));
    let error = Unreadable(std::io::Error::other("no such file"));
    assert_eq!(
        Outcome::from(Err::<(), _>(error)),
        failed("cannot read the key: no such file")
    );
}
