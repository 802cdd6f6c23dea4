//! The numbers after a schema's id that say which of its messages a record holds: the place of a
//! message in the file, and then of each one nested in it.
//!
//! Each map field has a hidden message among the nested ones. Java's serializer counts only those
//! that the schema's text spells out, and Python's counts all.

use prost_reflect::MessageDescriptor;

use crate::bytes::{Bytes, put_signed};
use crate::misfit::{Fit, Misfit};

/// With `counts_maps` unset, a record that the two ways of counting disagree about is refused.
pub fn read_indexes(
    first: &MessageDescriptor,
    counts_maps: Option<bool>,
    rest: &mut Bytes<'_>,
) -> Fit<MessageDescriptor> {
    let unknown = || Misfit::new("names a message that its schema does not have");
    let count = u64::try_from(rest.signed()?).map_err(|_| unknown())?;
    if count == 0 {
        return Ok(first.clone());
    }
    let mut index = || usize::try_from(rest.signed()?).map_err(|_| unknown());
    let top = first.parent_file().messages().nth(index()?);
    let [mut with_maps, mut without] =
        [true, false].map(|way| top.clone().filter(|_| counts_maps != Some(!way)));
    let is_own = |message: &MessageDescriptor| !message.is_map_entry();
    for _ in 1..count {
        let index = index()?;
        with_maps = with_maps.and_then(|outer| outer.child_messages().nth(index).filter(is_own));
        without = without.and_then(|outer| outer.child_messages().filter(is_own).nth(index));
    }
    match (with_maps, without) {
        (Some(one), Some(other)) if one != other => Err(Misfit::new(format!(
            "is a {} if Java wrote it, and a {} if Python did; set `count_maps` in `formats`",
            other.full_name(),
            one.full_name()
        ))),
        (one, other) => one.or(other).ok_or_else(unknown),
    }
}

pub fn write_indexes(message: &MessageDescriptor, counts_maps: bool, out: &mut Vec<u8>) {
    // Its path in the file's descriptor has a field's number before each place.
    match message.path() {
        [_, 0] => out.push(0),
        path => {
            put_signed(path.len() as i64 / 2, out);
            put_places(message, counts_maps, out);
        }
    }
}

fn put_places(message: &MessageDescriptor, counts_maps: bool, out: &mut Vec<u8>) {
    let mut place = message.path().last().copied().unwrap_or(0) as usize;
    if let Some(outer) = message.parent_message() {
        put_places(&outer, counts_maps, out);
        let before = outer.child_messages().take(place);
        place = before.filter(|other| counts_maps || !other.is_map_entry()).count();
    }
    put_signed(place as i64, out);
}
