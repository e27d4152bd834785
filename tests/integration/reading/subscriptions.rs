//! Subscriptions and push queries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use millpond::{ErrorKind, Outcome, Subscription};

use super::engine_with;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 10), (2, 20);";

fn next(subscription: &mut Subscription) -> Vec<((i32, i32), i64)> {
    subscription.next().unwrap().unwrap().deserialize().unwrap()
}

#[test]
fn a_subscription_starts_with_the_rows_and_ends_with_its_table() {
    let mut engine = engine_with(TABLE);
    let mut subscription = engine.subscribe("t").unwrap();
    for row in [(1, 11), (2, 20)] {
        engine.insert("t", &row).unwrap();
        engine.commit().unwrap();
    }
    assert_eq!(next(&mut subscription), [((1, 10), 1), ((2, 20), 1)]);
    assert_eq!(next(&mut subscription), [((1, 10), -1), ((1, 11), 1)]);
    assert!(subscription.next_timeout(Duration::ZERO).is_pending());
    engine.execute("DROP TABLE t;").unwrap();
    assert!(subscription.next().is_none());
}

#[test]
fn a_slow_subscriber_is_told_that_it_lagged_and_delays_nobody() {
    let mut engine = engine_with(TABLE);
    let [mut slow, mut quick] = [(); 2].map(|()| engine.subscribe("t").unwrap());
    slow.set_capacity(1000);
    quick.set_capacity(0);
    next(&mut quick);
    for n in 0..30 {
        engine.insert("t", &(3 + n, n)).unwrap();
        engine.commit().unwrap();
        assert_eq!(next(&mut quick), [((3 + n, n), 1)]);
    }
    assert_eq!(slow.next().unwrap().unwrap_err().kind(), ErrorKind::Lagged);
    assert!(slow.next().is_none());
}

#[test]
fn a_push_query_ends_at_its_limit() {
    let mut engine = engine_with(TABLE);
    let Some(Outcome::Subscription(mut subscription)) =
        engine.execute("SELECT * FROM t EMIT CHANGES LIMIT 3;").unwrap().pop()
    else {
        panic!("a push query gives a subscription");
    };
    engine.insert_all("t", [(3, 30), (4, 40)]).unwrap();
    engine.commit().unwrap();
    assert_eq!(next(&mut subscription).len(), 2);
    assert_eq!(next(&mut subscription), [((3, 30), 1)]);
    assert!(subscription.next().is_none());
}

#[test]
fn a_commit_wakes_an_async_subscriber() {
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::SeqCst);
        }
    }
    let mut engine = engine_with("CREATE STREAM s (n INT);");
    let mut subscription = engine.subscribe("s").unwrap();
    let woken = Arc::new(Flag(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    assert!(subscription.poll_next(&mut Context::from_waker(&waker)).is_pending());
    engine.insert("s", &7).unwrap();
    engine.commit().unwrap();
    assert!(woken.0.load(Ordering::SeqCst));
    let Poll::Ready(Some(Ok(changes))) = subscription.poll_next(&mut Context::from_waker(&waker)) else {
        panic!("the event has been committed");
    };
    assert_eq!(changes.deserialize::<i32>().unwrap(), [(7, 1)]);
}
