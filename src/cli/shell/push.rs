//! Showing a push query until Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use crate::cli::grid::Grid;
use crate::cli::live_table::{FRAME, LiveTable};
use crate::cli::terminal;
use crate::{Changes, DataType, Field, Result, Subscription, Value};

/// On a screen, a table is updated in place. Otherwise changes are listed as they come.
pub(super) fn watch(subscription: Subscription, has_screen: bool, interrupted: &AtomicBool) -> Result<()> {
    let mut columns = subscription.columns().to_vec();
    let has_diffs = !subscription.is_stream();
    if has_screen && has_diffs {
        let mut table = LiveTable::new(&columns, columns.len(), &[]);
        let has_ended = show_each(subscription, interrupted, |changes| {
            if let Some(changes) = changes {
                table.apply(changes.commit(), changes.into_iter());
            }
            table.refresh()
        })?;
        return if has_ended { table.draw() } else { Ok(()) };
    }

    if has_diffs {
        columns.push(Field::new("__diff", DataType::BigInt));
    }
    let mut grid = Grid::new(&columns);
    let listed = |(mut row, diff): (Vec<Value>, i64)| {
        row.extend(has_diffs.then_some(Value::Int(diff)));
        row
    };
    show_each(subscription, interrupted, |changes| {
        terminal::write(grid.draw(changes.into_iter().flatten().map(listed)))
    })?;
    Ok(())
}

/// `show` gets each commit, and nothing after a frame with none. Gives whether the query has ended by itself.
fn show_each(
    mut subscription: Subscription,
    interrupted: &AtomicBool,
    mut show: impl FnMut(Option<Changes>) -> Result<()>,
) -> Result<bool> {
    while !interrupted.load(Ordering::Relaxed) {
        match subscription.next_timeout(FRAME) {
            Poll::Ready(Some(changes)) => show(Some(changes?))?,
            Poll::Ready(None) => return show(None).map(|()| true),
            Poll::Pending => show(None)?,
        }
    }
    // The terminal has echoed the Ctrl-C.
    terminal::write("\n").map(|()| false)
}
