//! From Arrow's lists, maps and structs to values.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericListViewArray, OffsetSizeTrait, StructArray};
use arrow_schema::DataType as ArrowType;

use super::import::from_array;
use super::types::unsupported;
use crate::value::{DataType, Field, Value};

/// Each cell of an array of a nested type.
pub(super) fn cells(array: &dyn Array, data_type: &DataType) -> Result<Vec<Value>, String> {
    match (array.data_type(), data_type) {
        (ArrowType::List(_), DataType::Array(item)) => {
            let lists = array.as_list::<i32>();
            arrays(lists.values(), &between(lists.value_offsets()), item)
        }
        (ArrowType::LargeList(_), DataType::Array(item)) => {
            let lists = array.as_list::<i64>();
            arrays(lists.values(), &between(lists.value_offsets()), item)
        }
        (&ArrowType::FixedSizeList(_, len), DataType::Array(item)) => {
            let len = len as usize;
            let ranges: Vec<_> = (0..array.len()).map(|row| row * len..(row + 1) * len).collect();
            arrays(array.as_fixed_size_list().values(), &ranges, item)
        }
        (ArrowType::ListView(_), DataType::Array(item)) => viewed(array.as_list_view::<i32>(), item),
        (ArrowType::LargeListView(_), DataType::Array(item)) => viewed(array.as_list_view::<i64>(), item),
        (ArrowType::Map(..), DataType::Map(key, value)) => {
            let maps = array.as_map();
            let ranges = between(maps.value_offsets());
            let keys = parts(maps.keys(), &ranges, key)?;
            let values = parts(maps.values(), &ranges, value)?;
            Ok(keys.zip(values).map(|(keys, values)| Value::map(keys.into_iter().zip(values).collect())).collect())
        }
        (ArrowType::Struct(_), DataType::Struct(fields)) => structs(array.as_struct(), fields),
        (other, _) => Err(unsupported(other)),
    }
}

fn between<Offset: OffsetSizeTrait>(offsets: &[Offset]) -> Vec<Range<usize>> {
    offsets.windows(2).map(|bounds| bounds[0].as_usize()..bounds[1].as_usize()).collect()
}

fn viewed<Offset: OffsetSizeTrait>(
    lists: &GenericListViewArray<Offset>,
    item: &DataType,
) -> Result<Vec<Value>, String> {
    let range = |(start, len): (&Offset, &Offset)| start.as_usize()..start.as_usize() + len.as_usize();
    let ranges: Vec<_> = lists.value_offsets().iter().zip(lists.value_sizes()).map(range).collect();
    arrays(lists.values(), &ranges, item)
}

fn arrays(items: &dyn Array, ranges: &[Range<usize>], item: &DataType) -> Result<Vec<Value>, String> {
    Ok(parts(items, ranges, item)?.map(Value::Array).collect())
}

/// The items in each range. A slice of an array has all the items of the whole, so only its own are converted.
fn parts<'a>(
    items: &dyn Array,
    ranges: &'a [Range<usize>],
    item: &DataType,
) -> Result<impl Iterator<Item = Vec<Value>> + use<'a>, String> {
    let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
    let end = ranges.iter().map(|range| range.end).max().unwrap_or(0);
    let column = from_array(&items.slice(start, end - start), item)?;
    Ok(ranges.iter().map(move |range| range.clone().map(|row| column.get(row - start)).collect()))
}

fn structs(array: &StructArray, fields: &[Field]) -> Result<Vec<Value>, String> {
    let children = array.columns().iter().zip(fields).map(|(child, field)| from_array(child, &field.data_type));
    let children = children.collect::<Result<Vec<_>, _>>()?;
    Ok((0..array.len()).map(|row| Value::Struct(children.iter().map(|child| child.get(row)).collect())).collect())
}
