//! Between live types and their saved forms. The compiler then asks, for each new field, whether it is saved.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use slab::Slab;
use smallvec::{Array, SmallVec};

use super::{Fingerprint, ObjectiveId};
use crate::objective::Matchers;
use crate::requirement::Key;
use crate::telemetry::{SenderId, SeriesId, Time};

pub trait Save {
    type Saved;

    fn save(&self) -> Self::Saved;

    fn restore(saved: Self::Saved) -> Self;
}

/// Saves a struct as its namesake in `snapshot`. The fields after a semicolon are not saved, and start from their defaults.
macro_rules! saved_struct {
    ($name:ident: $($field:ident),+ $(; $($unsaved:ident),+)?) => {
        impl $crate::engine::snapshot::Save for $name {
            type Saved = $crate::engine::snapshot::$name;

            fn save(&self) -> Self::Saved {
                Self::Saved { $($field: $crate::engine::snapshot::Save::save(&self.$field)),+ }
            }

            fn restore(saved: Self::Saved) -> Self {
                Self {
                    $($field: $crate::engine::snapshot::Save::restore(saved.$field),)+
                    $($($unsaved: Default::default(),)+)?
                }
            }
        }
    };
}

/// Saves an enum as its namesake in `snapshot`.
macro_rules! saved_enum {
    ($name:ident: $($variant:ident $(($($field:ident),+))?),+) => {
        impl $crate::engine::snapshot::Save for $name {
            type Saved = $crate::engine::snapshot::$name;

            fn save(&self) -> Self::Saved {
                match self {
                    $(Self::$variant $(($($field),+))? => {
                        Self::Saved::$variant $(($($crate::engine::snapshot::Save::save($field)),+))?
                    })+
                }
            }

            fn restore(saved: Self::Saved) -> Self {
                match saved {
                    $(Self::Saved::$variant $(($($field),+))? => {
                        Self::$variant $(($($crate::engine::snapshot::Save::restore($field)),+))?
                    })+
                }
            }
        }
    };
}

pub(crate) use {saved_enum, saved_struct};

macro_rules! saved_as_it_is {
    ($($name:ty),+) => {$(
        impl Save for $name {
            type Saved = Self;

            fn save(&self) -> Self {
                self.clone()
            }

            fn restore(saved: Self) -> Self {
                saved
            }
        }
    )+};
}

saved_as_it_is!(bool, u8, u16, u32, u64, usize, i64, f32, f64, String, Box<str>, Duration);
saved_as_it_is!(Time, Key, Matchers, SeriesId, SenderId, ObjectiveId, Fingerprint);

macro_rules! saved_as_list {
    ($($collection:ident<T $(: $($bound:ident),+)?>),+) => {$(
        impl<T: Save $($(+ $bound)+)?> Save for $collection<T> {
            type Saved = Vec<T::Saved>;

            fn save(&self) -> Self::Saved {
                self.iter().map(T::save).collect()
            }

            fn restore(mut saved: Self::Saved) -> Self {
                // `into_iter` would keep the saved items' room, which is often larger.
                saved.drain(..).map(T::restore).collect()
            }
        }
    )+};
}

saved_as_list!(Vec<T>, VecDeque<T>, BTreeSet<T: Ord>, HashSet<T: Eq, Hash>);

macro_rules! saved_as_pairs {
    ($($map:ident<K: $($bound:ident),+>),+) => {$(
        impl<K: Save $(+ $bound)+, V: Save> Save for $map<K, V> {
            type Saved = Vec<(K::Saved, V::Saved)>;

            fn save(&self) -> Self::Saved {
                self.iter().map(|(key, value)| (key.save(), value.save())).collect()
            }

            fn restore(saved: Self::Saved) -> Self {
                saved.into_iter().map(Save::restore).collect()
            }
        }
    )+};
}

saved_as_pairs!(BTreeMap<K: Ord>, HashMap<K: Eq, Hash>);

macro_rules! saved_as_content {
    ($($pointer:ident),+) => {$(
        impl<T: Save> Save for $pointer<T> {
            type Saved = T::Saved;

            fn save(&self) -> Self::Saved {
                T::save(self)
            }

            fn restore(saved: Self::Saved) -> Self {
                Self::new(T::restore(saved))
            }
        }
    )+};
}

saved_as_content!(Box, Arc);

/// Each item keeps its slot, because others refer to it by that.
impl<T: Save> Save for Box<[T]> {
    type Saved = Vec<T::Saved>;

    fn save(&self) -> Self::Saved {
        self.iter().map(T::save).collect()
    }

    fn restore(saved: Self::Saved) -> Self {
        Vec::restore(saved).into()
    }
}

impl<T: Save> Save for Slab<T> {
    type Saved = Vec<(usize, T::Saved)>;

    fn save(&self) -> Self::Saved {
        self.iter().map(|(slot, item)| (slot, item.save())).collect()
    }

    fn restore(saved: Self::Saved) -> Self {
        saved.into_iter().map(Save::restore).collect()
    }
}

impl<A: Array<Item: Save>> Save for SmallVec<A> {
    type Saved = Vec<<A::Item as Save>::Saved>;

    fn save(&self) -> Self::Saved {
        self.iter().map(Save::save).collect()
    }

    /// `collect` would round the capacity up to a power of two.
    fn restore(saved: Self::Saved) -> Self {
        let mut items = Self::with_capacity(saved.len());
        items.extend(saved.into_iter().map(Save::restore));
        items
    }
}

impl<T: Save> Save for Option<T> {
    type Saved = Option<T::Saved>;

    fn save(&self) -> Self::Saved {
        self.as_ref().map(T::save)
    }

    fn restore(saved: Self::Saved) -> Self {
        saved.map(T::restore)
    }
}

impl<T: Save, const N: usize> Save for [T; N] {
    type Saved = [T::Saved; N];

    fn save(&self) -> Self::Saved {
        self.each_ref().map(T::save)
    }

    fn restore(saved: Self::Saved) -> Self {
        saved.map(T::restore)
    }
}

impl<A: Save, B: Save> Save for (A, B) {
    type Saved = (A::Saved, B::Saved);

    fn save(&self) -> Self::Saved {
        (self.0.save(), self.1.save())
    }

    fn restore((a, b): Self::Saved) -> Self {
        (A::restore(a), B::restore(b))
    }
}
