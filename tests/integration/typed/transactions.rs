use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use millpond::typed::{Dataflow, TableInput, View};
use millpond::{Error, ErrorKind, Result};

type Accounts = (TableInput<u8, i64>, View<u8, i64>);

fn accounts() -> (Dataflow, Accounts) {
    Dataflow::build(2, |graph| {
        let (input, accounts) = graph.table();
        (input, accounts.view())
    })
    .unwrap()
}

fn refused() -> Result<()> {
    Err(Error::new(ErrorKind::Data, "refused"))
}

#[test]
fn nothing_sees_half_of_one() {
    let (mut flow, (accounts, totals)) = Dataflow::build(3, |graph| {
        let (input, accounts) = graph.table::<u8, i64>();
        (input, accounts.group_by(|_, _| ()).sum(|balance| *balance).changelog().events())
    })
    .unwrap();
    for amount in 1..50 {
        let transfer = flow.transaction(|_| {
            accounts.upsert(1, amount);
            accounts.upsert(2, -amount);
            Ok::<_, Error>(amount)
        });
        assert_eq!(transfer.unwrap().0, amount);
    }
    assert_eq!(totals.take(), [((), Some(0))]);
}

#[test]
fn an_error_or_a_panic_discards_its_writes_and_no_others() {
    let (mut flow, (accounts, view)) = accounts();
    accounts.upsert(1, 100);
    let failed = flow.transaction(|tx| {
        accounts.upsert(1, 70);
        thread::scope(|scope| {
            scope.spawn(|| tx.include(|| accounts.upsert(2, 30)));
            scope.spawn(|| accounts.upsert(3, 5));
        });
        refused()
    });
    assert_eq!(failed.unwrap_err().message(), "refused");
    let panicking = || {
        flow.transaction(|_| -> Result<()> {
            accounts.delete(1);
            panic!("half way")
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());

    accounts.upsert(4, 6);
    flow.commit().unwrap();
    assert_eq!(view.rows(), [(1, 100), (3, 5), (4, 6)]);
}

#[test]
fn the_time_of_a_discarded_event_closes_no_window() {
    let (mut flow, (clicks, counts)) = Dataflow::build(1, |graph| {
        let (input, clicks) = graph.timed_stream::<(), i64>(|time| *time);
        let window = millpond::typed::Window::tumbling(std::time::Duration::from_secs(1)).grace(Default::default());
        (input, clicks.window(window).count().view())
    })
    .unwrap();
    let failed = flow.transaction(|_| {
        clicks.push((), 99_000);
        refused()
    });
    assert!(failed.is_err());
    clicks.push((), 5);
    assert_eq!(flow.commit().unwrap().problems, []);
    assert_eq!(counts.rows().len(), 1);
}
