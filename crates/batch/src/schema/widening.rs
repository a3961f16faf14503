//! The type of a column whose files store it differently.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, Fields};

use super::types::get_item_type;

/// The decimal digits of `u64::MAX`, which also cover every `i64`.
const UINT64_DIGITS: u8 = 20;

/// Returns a type to which both can be cast. A cast to it keeps the value or fails, except from a
/// 64-bit integer or a decimal to `Float64`: see [`find_inexact_value`].
pub(super) fn find_common_type(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType::*;
    let is_binary = |data_type: &DataType| matches!(data_type, Binary | LargeBinary | BinaryView);
    Some(match (first, second) {
        _ if first == second => first.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => {
            find_common_type(values, other)?
        }
        (UInt64, other) | (other, UInt64) if other.is_signed_integer() => {
            Decimal128(UINT64_DIGITS, 0)
        }
        _ if first.is_unsigned_integer() && second.is_unsigned_integer() => UInt64,
        _ if first.is_integer() && second.is_integer() => Int64,
        _ if first.is_numeric() && second.is_numeric() => {
            match get_scale(first).zip(get_scale(second)) {
                Some((first, second)) => Decimal128(DECIMAL128_MAX_PRECISION, first.max(second)),
                None => Float64,
            }
        }
        _ if first.is_string() && second.is_string() => LargeUtf8,
        _ if is_binary(first) && is_binary(second) => LargeBinary,
        (Timestamp(first_unit, first_zone), Timestamp(second_unit, second_zone))
            if first_zone.is_some() == second_zone.is_some() =>
        {
            Timestamp(*first_unit.max(second_unit), first_zone.clone())
        }
        (Struct(first), Struct(second)) => Struct(find_common_fields(first, second)?),
        (FixedSizeList(_, first), FixedSizeList(_, second)) if first != second => return None,
        _ => {
            let item_type = find_common_type(get_item_type(first)?, get_item_type(second)?)?;
            DataType::new_large_list(item_type, true)
        }
    })
}

/// The digits after the decimal point of an exact type that fits `Decimal128`.
fn get_scale(data_type: &DataType) -> Option<i8> {
    use DataType::{Decimal32, Decimal64, Decimal128};
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => Some(*scale),
        _ => data_type.is_integer().then_some(0),
    }
}

fn find_common_fields(first: &Fields, second: &Fields) -> Option<Fields> {
    let fields = first.iter().zip(second).map(|(first, second)| {
        let data_type = find_common_type(first.data_type(), second.data_type())?;
        (first.name() == second.name()).then(|| Field::new(first.name(), data_type, true))
    });
    fields.collect::<Option<_>>().filter(|_| first.len() == second.len())
}

/// Whether casting `array` to `target` keeps every value.
pub(crate) fn is_exact_cast(array: &ArrayRef, target: &DataType) -> bool {
    let round_trip =
        cast(array, target).and_then(|array_as_target| cast(&array_as_target, array.data_type()));
    round_trip.is_ok_and(|round_trip| *round_trip == **array)
}

/// Returns, as text, the first number at any depth of `array` that a cast to `target` would round.
pub(crate) fn find_inexact_value(array: &ArrayRef, target: &DataType) -> Option<String> {
    match (array.data_type(), target) {
        (source, _) if source == target || source.is_floating() => None,
        (DataType::Dictionary(_, values), _) => {
            find_inexact_value(&cast(array, values).ok()?, target)
        }
        (DataType::Struct(_), DataType::Struct(fields)) => {
            let mut columns = array.as_struct().columns().iter().zip(fields);
            columns.find_map(|(column, field)| find_inexact_value(column, field.data_type()))
        }
        (source, DataType::Float64) if source.is_numeric() => {
            if is_exact_cast(array, target) {
                return None;
            }
            let row = (0..array.len()).find(|&row| !is_exact_cast(&array.slice(row, 1), target))?;
            array_value_to_string(array, row).ok()
        }
        (source, _) => {
            let list_type = DataType::new_large_list(get_item_type(source)?.clone(), true);
            let lists = cast(array, &list_type).ok()?;
            let (offsets, items) =
                (lists.as_list::<i64>().offsets(), lists.as_list::<i64>().values());
            let (start, end) = (offsets[0] as usize, offsets[array.len()] as usize);
            find_inexact_value(&items.slice(start, end - start), get_item_type(target)?)
        }
    }
}
