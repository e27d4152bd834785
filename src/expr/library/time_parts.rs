//! The year, the hour and the other parts of a time, in UTC.

use crate::error::{Error, ErrorKind, Result};
use crate::expr::registry::{Definition, expands, maps, scalar};
use crate::expr::{Expr, Functions};
use crate::value::quoted_text;
use crate::value::time::{Day, MILLIS_PER_HOUR, MILLIS_PER_MINUTE, MILLIS_PER_SECOND, time_of_day};

pub(super) fn definitions() -> Vec<Definition> {
    let spelled = |name, description, pattern: &'static str| {
        let body = expands(move |mut arguments, functions| {
            arguments.push(Expr::text(pattern));
            functions.call("FORMAT_TIMESTAMP", arguments)
        });
        scalar(name, description).with("(time TIMESTAMP) -> VARCHAR", body)
    };
    let seconds = || maps(|millis: i64| millis as f64 / MILLIS_PER_SECOND as f64);
    let last_day = |millis| Day::first_of_month(Day::of_millis(millis).month_number() + 1).number() - 1;
    let mut definitions = parts();
    definitions.extend([
        scalar("EPOCH", "The seconds since 1970 began, or since midnight.")
            .with("(time TIMESTAMP) -> DOUBLE", seconds())
            .with("(time TIME) -> DOUBLE", seconds()),
        scalar("DATE_PART DATEPART", "The part that one of the functions above gives, by name. The same as `EXTRACT`.")
            .with("(unit VARCHAR, time ANY) -> BIGINT", expands(date_part)),
        spelled("DAYNAME", "The name of the day of the week.", "EEEE"),
        spelled("MONTHNAME", "The name of the month.", "MMMM"),
        scalar("LAST_DAY", "The last day of the month.").with("(time TIMESTAMP) -> DATE", maps(last_day)),
    ]);
    definitions
}

fn parts() -> Vec<Definition> {
    vec![
        of_date("MILLENNIUM", "The millennium. The third began in 2001.", |date| (date.year() + 999).div_euclid(1000)),
        of_date("CENTURY", "The century. The 21st began in 2001.", |date| (date.year() + 99).div_euclid(100)),
        of_date("DECADE", "The year divided by ten.", |date| date.year() / 10),
        of_date("YEAR", "The year.", Day::year),
        of_date("ISOYEAR", "The year that the ISO week belongs to.", |date| date.iso_week().0),
        of_date("QUARTER", "The quarter, from 1 to 4.", Day::quarter),
        of_date("MONTH", "The month, from 1 to 12.", Day::month),
        of_date("WEEK WEEKOFYEAR", "The ISO week, from 1 to 53.", |date| date.iso_week().1),
        of_date("DAY DAYOFMONTH", "The day of the month.", Day::of_month),
        of_date("DAYOFYEAR DOY", "The day of the year, from 1.", Day::of_year),
        of_date("DAYOFWEEK DOW WEEKDAY", "The day of the week, from 0 for Sunday.", Day::since_sunday),
        of_date("ISODOW", "The day of the week, from 1 for Monday.", Day::of_week),
        of_time("HOUR", "The hour, from 0 to 23.", |millis| millis / MILLIS_PER_HOUR),
        of_time("MINUTE", "The minute of the hour.", |millis| millis / MILLIS_PER_MINUTE % 60),
        of_time("SECOND", "The whole seconds of the minute.", |millis| millis / MILLIS_PER_SECOND % 60),
        of_time("MILLISECOND", "The milliseconds of the minute.", |millis| millis % MILLIS_PER_MINUTE),
        of_time("MICROSECOND", "The microseconds of the minute.", |millis| millis % MILLIS_PER_MINUTE * 1000),
    ]
}

fn of_instant(names: &str, description: &str, part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Definition {
    let body = maps(part);
    scalar(names, description)
        .with("(time TIMESTAMP) -> BIGINT", body.clone())
        .with("(milliseconds BIGINT) -> BIGINT", body)
}

fn of_date(names: &str, description: &str, part: impl Fn(Day) -> i64 + Send + Sync + 'static) -> Definition {
    of_instant(names, description, move |millis| part(Day::of_millis(millis)))
}

fn of_time(names: &str, description: &str, part: impl Fn(i64) -> i64 + Copy + Send + Sync + 'static) -> Definition {
    let of_day = move |millis: i64| part(time_of_day(millis));
    of_instant(names, description, of_day).with("(time TIME) -> BIGINT", maps(of_day))
}

fn date_part(mut arguments: Vec<Expr>, functions: &Functions) -> Result<Expr> {
    let invalid = |message: String| Error::new(ErrorKind::Invalid, message);
    let unit = arguments.remove(0);
    let unit = unit.as_text().ok_or_else(|| invalid("the part of a time to extract must be a constant".to_owned()))?;
    let name = unit.to_uppercase();
    let name = name.strip_suffix('S').unwrap_or(&name);
    if name != "EPOCH" && !parts().iter().any(|part| part.is_called(name)) {
        return Err(invalid(format!("{} is not a part of a time, such as 'year' or 'dow'", quoted_text(unit))));
    }
    functions.call(name, arguments)
}
