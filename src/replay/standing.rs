//! Which of a script's `SELECT`s are kept current.

use super::event::Event;
use super::options::Options;
use crate::Result;
use crate::sql::{BindOptions, Parsed, ScriptBinder, Standing};

/// How the statement with this number stands, if it does. In a study all do that can, and while following the last.
pub(super) fn standing_of(
    options: &Options,
    script: &[Parsed],
    number: usize,
    binder: &ScriptBinder,
    binding: BindOptions<'_>,
) -> Result<Option<Standing>> {
    let statement = &script[number];
    let is_query = |statement: &&Parsed| statement.command() == "SELECT";
    let has_implied_source = || binder.catalog().entries().any(|entry| entry.is_implied);
    let is_result = || options.follow && !options.is_live && number + 1 == script.len();
    let is_wanted = options.trial.is_some() || (is_result() && (options.has_live_result || has_implied_source()));
    if !is_wanted || !is_query(&statement) {
        return Ok(None);
    }

    let has_no_other_output = options.targets.is_empty() && script.iter().filter(is_query).count() == 1;
    let standing = if options.screen.is_some() && has_no_other_output { Standing::Sorted } else { Standing::Listed };
    let Err(refusal) = binder.try_standing(statement, BindOptions { standing: Some(standing), ..binding }) else {
        return Ok(Some(standing));
    };
    if binder.peek(statement, binding).is_ok() {
        let warning = format!("a SELECT is answered only once, since it cannot be kept current: {}", refusal.message());
        options.observer.tell(Event::Warning(&warning))?;
    }
    Ok(None)
}
