//! What a file's footer says: the types of its columns, and how the Arrow reader is to read them.
//!
//! The reader is given a schema with fewer annotations than the file's. With all of them it would drop an interval's
//! months, and refuse a whole file for one column whose annotation it does not know.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType as ArrowType, Field as ArrowField, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::conversion::Conversion;
use super::damaged;
use super::shared_file::SharedFile;
use crate::value::arrow::UINT_64_DIGITS;
use crate::value::{DataType, Decimal, Field, MAX_NESTING, MAX_RECORD_BYTES, distinct_names};
use crate::{Error, ErrorKind, Result};

pub(super) struct Layout {
    pub(super) metadata: ArrowReaderMetadata,
    pub(super) columns: Vec<FileColumn>,
}

pub(super) struct FileColumn {
    /// As it is inferred.
    pub(super) field: Field,
    /// The type that its values are read in, and what is then done to them.
    pub(super) stored: DataType,
    pub(super) conversion: Conversion,
    /// The name of a type in it that can only be had as its bytes.
    pub(super) opaque: Option<&'static str>,
    /// Its primitive columns, among the file's.
    pub(super) leaves: Range<usize>,
}

/// A primitive column, which may be a part of a nested one.
struct Leaf {
    data_type: DataType,
    is_int96: bool,
    conversion: Conversion,
    opaque: Option<&'static str>,
    /// Whether it is a child of a `VARIANT`.
    is_in_variant: bool,
}

impl Layout {
    /// In a column whose name passes `prefers_text`, JSON and bytes of no stated kind are text.
    pub(super) fn read(file: &SharedFile, prefers_text: impl Fn(&str) -> bool) -> Result<Self> {
        let footer = ParquetMetaDataReader::new().parse_and_finish(file).map_err(damaged)?;
        check_offsets(&footer)?;

        let root = footer.file_metadata().schema();
        let mut leaves = Vec::new();
        let mut fields = Vec::new();
        for field in root.get_fields().iter().filter(|field| has_leaves(field)) {
            fields.push(plain_type(field, prefers_text(field.name()), 0, &mut leaves)?);
        }
        let plain_root = Type::group_type_builder(root.name()).with_fields(fields).build().map_err(damaged)?;
        let descriptor = SchemaDescriptor::new(Arc::new(plain_root));

        let mut columns = Vec::new();
        let mut arrow_fields = Vec::new();
        let mut next_leaf = 0;
        for field in parquet_to_arrow_schema(&descriptor, None).map_err(damaged)?.fields() {
            let first_leaf = next_leaf;
            let (arrow_field, stored, conversion) = types_of(field, &leaves, &mut next_leaf)?;
            columns.push(FileColumn {
                field: Field::new(field.name(), conversion.inferred_type(&stored)),
                stored,
                conversion,
                opaque: leaves[first_leaf..next_leaf].iter().find_map(|leaf| leaf.opaque),
                leaves: first_leaf..next_leaf,
            });
            arrow_fields.push(arrow_field);
        }

        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(arrow_fields)));
        let metadata = ArrowReaderMetadata::try_new(Arc::new(with_schema(footer, descriptor)?), options);
        Ok(Self { metadata: metadata.map_err(damaged)?, columns })
    }

    /// The columns as they are inferred.
    pub(super) fn fields(&self) -> Vec<Field> {
        let names = distinct_names(self.columns.iter().map(|column| column.field.name.clone()));
        names
            .into_iter()
            .zip(&self.columns)
            .map(|(name, column)| Field::new(name, column.field.data_type.clone()))
            .collect()
    }
}

impl FileColumn {
    /// Refuses a column whose values would be nothing but their bytes.
    pub(super) fn refuse_opaque(&self) -> Result<()> {
        let Some(kind) = self.opaque else { return Ok(()) };
        let message = format!("the column {} has {kind}, which millpond cannot read", self.field.name);
        let hint = format!("declare the other columns, or this one as {} for its bytes", self.field.data_type);
        Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint))
    }
}

/// The crate panics on a negative offset or size when it comes to read the column.
fn check_offsets(footer: &ParquetMetaData) -> Result<()> {
    for column in footer.row_groups().iter().flat_map(|group| group.columns()) {
        let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset());
        if start < 0 || column.compressed_size() < 0 {
            return Err(damaged("a column has a negative offset or size"));
        }
    }
    Ok(())
}

/// The footer with another schema. Its count of rows is made anew too: the reader goes by it, and some writers leave
/// it at zero.
fn with_schema(footer: ParquetMetaData, schema: SchemaDescriptor) -> Result<ParquetMetaData> {
    let version = footer.file_metadata().version();
    let mut row_groups = footer.into_builder().take_row_groups();
    // Some writers give a column that has no dictionary one at offset zero, where the magic number is.
    for column in row_groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if column.dictionary_page_offset() == Some(0) {
            *column = column.clone().into_builder().set_dictionary_page_offset(None).build().map_err(damaged)?;
        }
    }
    let rows = row_groups.iter().map(|group| group.num_rows().max(0)).fold(0, i64::saturating_add);
    Ok(ParquetMetaData::new(FileMetaData::new(version, rows, None, None, Arc::new(schema), None), row_groups))
}

/// A group with no leaves stores nothing, and has no Arrow type.
fn has_leaves(field: &Type) -> bool {
    field.is_primitive() || field.get_fields().iter().any(|child| has_leaves(child))
}

/// A field with only the annotations that the Arrow reader should act on. Its leaves are added to `leaves`.
fn plain_type(field: &TypePtr, prefers_text: bool, depth: usize, leaves: &mut Vec<Leaf>) -> Result<TypePtr> {
    if depth > MAX_NESTING {
        return Err(damaged("its types are nested too deeply"));
    }
    let info = field.get_basic_info();
    if field.is_primitive() {
        let data_type = leaf_type(field, prefers_text);
        let plain = plain_leaf(field, &data_type);
        leaves.push(Leaf {
            conversion: if is_wide_decimal(field) {
                Conversion::WideDecimal(field.get_scale())
            } else {
                Conversion::None
            },
            opaque: if data_type == DataType::Bytes { opaque_type(field) } else { None },
            data_type,
            is_int96: field.get_physical_type() == Physical::INT96,
            is_in_variant: false,
        });
        return plain;
    }

    let is_variant = matches!(info.logical_type_ref(), Some(LogicalType::Variant(_)));
    let mut children = Vec::new();
    for child in field.get_fields().iter().filter(|child| has_leaves(child)) {
        children.push(plain_type(child, prefers_text && !is_variant, depth + 1, leaves)?);
        if child.is_primitive()
            && let Some(leaf) = leaves.last_mut()
        {
            leaf.is_in_variant = is_variant;
        }
    }
    let group = Type::GroupType { basic_info: info.clone(), fields: children };
    Ok(Arc::new(group))
}

fn is_wide_decimal(leaf: &Type) -> bool {
    leaf.get_basic_info().converted_type() == ConvertedType::DECIMAL
        && leaf.get_precision() > Decimal::MAX_PRECISION.into()
}

/// The name of the type of some bytes, if they stand for something that no column type holds.
fn opaque_type(leaf: &Type) -> Option<&'static str> {
    match (leaf.get_basic_info().logical_type_ref(), leaf.get_basic_info().converted_type()) {
        (_, ConvertedType::BSON) => Some("BSON"),
        (Some(LogicalType::Geometry(_)), _) => Some("GEOMETRY"),
        (Some(LogicalType::Geography(_)), _) => Some("GEOGRAPHY"),
        (None | Some(LogicalType::Unknown | LogicalType::Decimal(_)), _) => None,
        (Some(_), _) => Some("a type that is newer than this reader"),
    }
}

fn leaf_type(leaf: &Type, prefers_text: bool) -> DataType {
    use ConvertedType as Converted;
    let info = leaf.get_basic_info();
    match (info.logical_type_ref(), info.converted_type(), leaf.get_physical_type()) {
        (Some(LogicalType::Timestamp(timestamp)), ..) if timestamp.is_adjusted_to_u_t_c => DataType::TimestampTz,
        (Some(LogicalType::Timestamp(_)), ..) | (.., Physical::INT96) => DataType::Timestamp,
        (Some(LogicalType::Time(_)), ..) => DataType::Time,
        (Some(LogicalType::Uuid), ..) => DataType::Uuid,
        (Some(LogicalType::Float16), ..) => DataType::Double,
        (_, Converted::TIMESTAMP_MILLIS | Converted::TIMESTAMP_MICROS, _) => DataType::TimestampTz,
        (_, Converted::INTERVAL, _) => DataType::Interval,
        (_, Converted::JSON, _) if !prefers_text => DataType::Json,
        (_, Converted::TIME_MILLIS | Converted::TIME_MICROS, _) => DataType::Time,
        (_, Converted::DATE, _) => DataType::Date,
        _ if is_wide_decimal(leaf) => DataType::Bytes,
        (_, Converted::DECIMAL, _) => {
            DataType::Decimal { precision: leaf.get_precision() as u8, scale: leaf.get_scale() as u8 }
        }
        (_, Converted::UINT_32, _) => DataType::BigInt,
        (_, Converted::UINT_64, _) => DataType::Decimal { precision: UINT_64_DIGITS, scale: 0 },
        (_, Converted::UTF8 | Converted::ENUM | Converted::JSON, _) => DataType::Varchar,
        (.., Physical::BOOLEAN) => DataType::Boolean,
        (.., Physical::INT32) => DataType::Int,
        (.., Physical::INT64) => DataType::BigInt,
        (.., Physical::FLOAT | Physical::DOUBLE) => DataType::Double,
        (None, Converted::NONE, _) if prefers_text => DataType::Varchar,
        _ => DataType::Bytes,
    }
}

/// A primitive column that will be read as `data_type`. It keeps an annotation only if that changes its values.
fn plain_leaf(leaf: &TypePtr, data_type: &DataType) -> Result<TypePtr> {
    let info = leaf.get_basic_info();
    let physical = leaf.get_physical_type();
    let width = fixed_width(leaf);
    if width > MAX_RECORD_BYTES {
        return Err(damaged("a column's values are larger than a record may be"));
    }
    let keeps_annotation = match data_type {
        DataType::Time | DataType::Timestamp | DataType::TimestampTz => true,
        DataType::Double => physical == Physical::FIXED_LEN_BYTE_ARRAY,
        DataType::BigInt => info.converted_type() == ConvertedType::UINT_32,
        // The reader panics on a decimal of more bytes than it expects, so those that may have more are read as bytes.
        DataType::Decimal { .. } => physical != Physical::BYTE_ARRAY && width <= size_of::<i128>(),
        _ => false,
    };
    if keeps_annotation {
        return Ok(Arc::clone(leaf));
    }
    let mut plain = Type::primitive_type_builder(leaf.name(), physical).with_length(width as i32);
    if info.has_repetition() {
        plain = plain.with_repetition(info.repetition());
    }
    if matches!(data_type, DataType::Varchar | DataType::Json) && physical == Physical::BYTE_ARRAY {
        plain = plain.with_logical_type(Some(LogicalType::String));
    }
    plain.build().map(Arc::new).map_err(damaged)
}

/// The size of each value of a column of fixed-length bytes, and zero for any other.
pub(super) fn fixed_width(leaf: &Type) -> usize {
    match leaf {
        Type::PrimitiveType { physical_type: Physical::FIXED_LEN_BYTE_ARRAY, type_length, .. } => {
            usize::try_from(*type_length).unwrap_or(0)
        }
        _ => 0,
    }
}

/// The Arrow field to ask the reader for, in the place of the one that it would give, the type of its values, and what
/// is then done to them.
fn types_of(field: &FieldRef, leaves: &[Leaf], next_leaf: &mut usize) -> Result<(FieldRef, DataType, Conversion)> {
    let (arrow_type, data_type, conversion) = match field.data_type() {
        ArrowType::List(item) => {
            let (item, item_type, conversion) = types_of(item, leaves, next_leaf)?;
            (ArrowType::List(item), DataType::array(item_type), Conversion::of_items(conversion))
        }
        ArrowType::Map(entry, is_sorted) => {
            let (entry, entry_type, conversion) = types_of(entry, leaves, next_leaf)?;
            let DataType::Struct(pair) = entry_type else { return Err(damaged("a map has no keys and values")) };
            let data_type = DataType::map(pair[0].data_type.clone(), pair[1].data_type.clone());
            (ArrowType::Map(entry, *is_sorted), data_type, conversion)
        }
        ArrowType::Struct(children) => {
            let mut arrow_fields = Vec::new();
            let mut fields = Vec::new();
            let mut conversions = Vec::new();
            let mut is_variant = false;
            for child in children {
                is_variant |= !child.data_type().is_nested() && leaves[*next_leaf].is_in_variant;
                let (arrow_field, data_type, conversion) = types_of(child, leaves, next_leaf)?;
                arrow_fields.push(arrow_field);
                fields.push(Field::new(child.name(), data_type));
                conversions.push(conversion);
            }
            let conversion = if is_variant { Conversion::Variant } else { Conversion::of_parts(conversions) };
            (ArrowType::Struct(arrow_fields.into()), DataType::Struct(fields.into()), conversion)
        }
        _ => {
            let leaf = &leaves[*next_leaf];
            *next_leaf += 1;
            return Ok((Arc::new(leaf.arrow_field(field)), leaf.data_type.clone(), leaf.conversion.clone()));
        }
    };
    Ok((Arc::new(ArrowField::clone(field).with_data_type(arrow_type)), data_type, conversion))
}

impl Leaf {
    fn arrow_field(&self, default: &ArrowField) -> ArrowField {
        let field = default.clone();
        match default.data_type() {
            // In nanoseconds, a date before 1677 or after 2262 would overflow.
            _ if self.is_int96 => field.with_data_type(ArrowType::Timestamp(TimeUnit::Microsecond, None)),
            // A batch may have more than the 2 GiB that 32-bit offsets reach.
            ArrowType::Utf8 => field.with_data_type(ArrowType::LargeUtf8),
            ArrowType::Binary => field.with_data_type(ArrowType::LargeBinary),
            _ => field,
        }
    }
}
