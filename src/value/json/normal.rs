//! What `JSONB` makes of a document: one spelling, and an order.

use std::borrow::Cow;

use super::Json;
use crate::value::RowWriter;
use crate::value::read::Digits;
use crate::value::write::json_string;
use crate::value::write::scalar::collect;

impl<'a> Json<'a> {
    /// The document as PostgreSQL prints a `jsonb`. `None` if it has a number too long to write without an exponent.
    pub(crate) fn normal_form(self) -> Option<String> {
        let mut outcome = None;
        let text = collect(|out| outcome = self.write_normal(out));
        outcome.map(|()| text)
    }

    fn write_normal(self, out: &mut Vec<u8>) -> Option<()> {
        if self.is_object() {
            out.push(b'{');
            for (at, (name, value)) in self.sorted_members().into_iter().enumerate() {
                out.extend_from_slice(if at > 0 { b", " } else { b"" });
                json_string(&name, out);
                out.extend_from_slice(b": ");
                value.write_normal(out)?;
            }
            out.push(b'}');
        } else if self.is_array() {
            out.push(b'[');
            for (at, item) in self.items().enumerate() {
                out.extend_from_slice(if at > 0 { b", " } else { b"" });
                item.write_normal(out)?;
            }
            out.push(b']');
        } else if self.is_string() {
            json_string(&self.text(), out);
        } else if self.is_number() {
            Digits::parse(self.raw()).ok()?.write_plain(out)?;
        } else {
            out.extend_from_slice(self.raw().as_bytes());
        }
        Some(())
    }

    /// The members with shorter names first. Of those that share a name, the last counts.
    fn sorted_members(self) -> Vec<(Cow<'a, str>, Json<'a>)> {
        let mut members: Vec<_> = self.members().collect();
        members.reverse();
        members.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
        members.dedup_by(|(a, _), (b, _)| a == b);
        members
    }

    pub(crate) fn is_number(self) -> bool {
        self.raw().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// Bytes that sort as PostgreSQL sorts documents in normal form, and are the same for `1.0` and `1`.
    pub(crate) fn sort_key(self) -> Vec<u8> {
        let mut key = RowWriter::default();
        self.write_sort_key(&mut key);
        key.finish().bytes().to_vec()
    }

    /// Null comes first, then strings, numbers, truth values, arrays and objects.
    fn write_sort_key(self, key: &mut RowWriter) {
        if self.is_null() {
            key.int(0);
        } else if self.is_string() {
            key.int(1);
            key.text(&self.text());
        } else if self.is_number() {
            let digits = self.raw();
            key.int(2);
            key.double(digits.parse().unwrap_or_default());
            // This tells apart numbers that are the same double.
            key.text(if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits });
        } else if self.is_boolean() {
            key.int(3);
            key.text(self.raw());
        } else {
            key.int(if self.is_array() { 4 } else { 5 });
            key.int(self.items().count() as i64);
            for item in self.items() {
                item.write_sort_key(key);
            }
        }
    }
}
