//! A union is its plain value. Where that would not tell the branch, it is an object with the
//! branch's name as its one key.

use foldhash::HashMap;

use super::{Avro, Id, Kind, Logical, Type};
use crate::json::{Json, Members, Shape};
use crate::misfit::{Fit, Misfit};

const MAX_BRANCHES: usize = 1000;

pub struct Branch {
    pub id: Id,
    /// Whether a handler always gets it under its name.
    pub is_named: bool,
}

impl Branch {
    pub fn new(id: Id) -> Self {
        Self { id, is_named: false }
    }
}

impl Type {
    /// That of its usual values.
    pub(super) fn shape(&self) -> Shape {
        self.logical.map(Logical::shape).unwrap_or_else(|| self.bare_shape())
    }

    /// The same, whatever its logical type.
    pub(super) fn bare_shape(&self) -> Shape {
        match self.kind {
            Kind::Null => Shape::Null,
            Kind::Boolean => Shape::Boolean,
            Kind::Int | Kind::Long | Kind::Float | Kind::Double => Shape::Number,
            Kind::Bytes | Kind::String | Kind::Fixed(_) | Kind::Enum(..) => Shape::Text,
            Kind::Array(_) => Shape::List,
            Kind::Map(_) | Kind::Record(..) | Kind::Union(_) => Shape::Object,
        }
    }

    /// Another that it takes, as for a float that is no number, or a time in the year 10000.
    fn rare_shape(&self) -> Option<Shape> {
        match (&self.kind, self.logical) {
            (Kind::Float | Kind::Double, _) => Some(Shape::Text),
            (_, Some(Logical::Clock(_) | Logical::Decimal { .. } | Logical::BigDecimal)) => {
                Some(Shape::Number)
            }
            _ => None,
        }
    }

    /// Two branches that are alike in this cannot be told apart by their values.
    fn likeness(&self) -> (Shape, Vec<&str>) {
        let mut names = match &self.kind {
            Kind::Record(fields, _) => fields.iter().map(|field| &*field.name).collect(),
            _ => Vec::new(),
        };
        names.sort_unstable();
        (self.shape(), names)
    }

    /// Whether these could be its members, and then whether none is left to a default.
    fn takes(&self, members: &Members<'_>) -> Option<bool> {
        let Kind::Record(fields, places) = &self.kind else { return Some(false) };
        let mut needed = fields.iter().filter(|field| field.default.is_none()).count();
        for (name, _) in members {
            needed = needed.saturating_sub(fields[*places.get(&**name)?].default.is_none().into());
        }
        (needed == 0).then_some(members.len() == fields.len())
    }
}

/// Sets [`Branch::is_named`] throughout a schema.
pub(super) fn choose_names(types: &mut [Type]) -> Result<(), String> {
    // Each likeness gets a number, so that no record's fields are compared more than once.
    let mut numbers = HashMap::default();
    let number = |one| {
        let next = numbers.len();
        *numbers.entry(Type::likeness(one)).or_insert(next)
    };
    let likenesses: Vec<usize> = types.iter().map(number).collect();
    for id in 0..types.len() {
        let Kind::Union(branches) = &types[id].kind else { continue };
        let all = Vec::from_iter(branches.iter().map(|branch| &types[branch.id]));
        if all.len() > MAX_BRANCHES || all.iter().any(|one| matches!(one.kind, Kind::Union(_))) {
            return Err("a union has another as a branch, or more than 1,000 branches".to_owned());
        }
        let count = |shape| all.iter().filter(|one| one.shape() == shape).count();
        let is_open =
            |one: &Type| one.shape() == Shape::Object && !matches!(one.kind, Kind::Record(..));
        let has_twin = |one: &Branch| {
            branches.iter().filter(|other| likenesses[other.id] == likenesses[one.id]).count() > 1
        };
        let mut is_named = Vec::from_iter(branches.iter().map(has_twin));
        let names_objects = is_named.contains(&true)
            || (count(Shape::Object) > 1 && all.iter().any(|one| is_open(one)));
        // A rare value gets its branch's name if it looks like another branch's, and then looks like a map.
        let names_maps =
            all.iter().any(|one| one.rare_shape().is_some_and(|shape| count(shape) > 0));
        for (is_named, one) in is_named.iter_mut().zip(&all) {
            *is_named |=
                (names_objects && one.shape() == Shape::Object) || (names_maps && is_open(one));
        }
        if let Kind::Union(branches) = &mut types[id].kind {
            branches
                .iter_mut()
                .zip(is_named)
                .for_each(|(branch, is_named)| branch.is_named = is_named);
        }
    }
    Ok(())
}

impl Avro {
    /// The branch that a handler means, and the value for it. `fits` tries a branch on a value that
    /// has no parts.
    pub(super) fn choose_branch<'a>(
        &self,
        branches: &[Branch],
        json: Json<'a>,
        fits: impl Fn(Id) -> bool,
    ) -> Fit<(usize, Json<'a>)> {
        let (shape, type_of) = (json.shape(), |index: usize| &self.types[branches[index].id]);
        let of_shape = || (0..branches.len()).filter(|&index| type_of(index).shape() == shape);
        if shape != Shape::Object
            && let (Some(only), None) = (of_shape().next(), of_shape().nth(1))
        {
            return Ok((only, json));
        }
        let mut candidates = Vec::from_iter(of_shape());
        if shape == Shape::Object {
            let members = json.members()?;
            let is_plain = |&index: &usize| {
                !branches[index].is_named && type_of(index).takes(&members).is_some()
            };
            if let [(name, inner)] = &members[..]
                && !candidates.iter().any(is_plain)
                && let Some(index) = (0..branches.len()).find(|&index| type_of(index).name == *name)
            {
                return Ok((index, *inner));
            } else if candidates.len() > 1 {
                let best =
                    candidates.iter().filter_map(|&index| type_of(index).takes(&members)).max();
                candidates
                    .retain(|&index| best.is_some() && type_of(index).takes(&members) == best);
            }
        } else {
            if candidates.is_empty() {
                candidates.extend(
                    (0..branches.len()).filter(|&index| type_of(index).rare_shape() == Some(shape)),
                );
            }
            if candidates.len() > 1 {
                candidates.retain(|&index| fits(branches[index].id));
            }
            // An integer keeps every digit, and a double more than a float.
            let loss = |&index: &usize| match type_of(index).kind {
                Kind::Float => 2,
                Kind::Double => 1,
                _ => 0,
            };
            if candidates.iter().all(|&index| type_of(index).shape() == Shape::Number) {
                candidates = Vec::from_iter(candidates.into_iter().min_by_key(loss));
            }
        }
        let names = |indexes: Vec<usize>| {
            Vec::from_iter(indexes.into_iter().map(|index| &*type_of(index).name))
        };
        match candidates[..] {
            [only] => Ok((only, json)),
            [] => Err(json.is_not(&format!(
                "one of {}, and it fits none",
                names((0..branches.len()).collect()).join(", ")
            ))),
            _ => {
                let names = names(candidates);
                Err(Misfit::new(format!(
                    "could be {}; say which, as in {{\"{}\": ...}}",
                    names.join(" or "),
                    names[0]
                )))
            }
        }
    }
}
