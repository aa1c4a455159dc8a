use std::time::Duration;

use plimsoll_tasks::Backoff;

#[test]
fn a_pause_doubles_up_to_its_cap_until_it_is_reset() {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
    let pauses = [(); 200].map(|()| backoff.next_delay().as_secs());
    assert_eq!((&pauses[..4], pauses[199]), (&[1, 2, 4, 5][..], 5));
    backoff.reset();
    assert_eq!(backoff.next_delay().as_secs(), 1);
}
