//! A call's arguments, and a record of those that its claims have used.

use std::cell::RefCell;

use crate::state::values::json::{Json, pointer_step};

pub(super) struct Arguments<'a> {
    all: &'a Json,
    used: RefCell<Vec<&'a Json>>,
}

/// An argument, at any depth, that no claim has used.
pub(super) struct Unused<'a> {
    pub(super) pointer: String,
    pub(super) name: &'a str,
    /// It is an object, whose members are listed after it.
    pub(super) is_a_holder: bool,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(all: &'a Json) -> Self {
        Self { all, used: RefCell::default() }
    }

    pub(super) fn take(&self, pointer: &str) -> Option<&'a Json> {
        self.all.at(pointer).inspect(|value| self.used.borrow_mut().push(value))
    }

    /// Like [`take`](Self::take), but the last name may be in another case style.
    pub(super) fn take_in_any_style(&self, pointer: &str) -> Option<&'a Json> {
        self.take(pointer).or_else(|| {
            let (parent, wanted) = pointer.rsplit_once('/')?;
            let Json::Object(members) = self.all.at(parent)? else { return None };
            let (_, value) = members.iter().rfind(|(name, _)| is_same_name(name, wanted))?;
            self.used.borrow_mut().push(value);
            Some(value)
        })
    }

    pub(super) fn unused(&self) -> Vec<Unused<'a>> {
        let mut unused = Vec::new();
        self.collect_unused(self.all, "", &mut unused);
        unused
    }

    fn collect_unused(&self, holder: &'a Json, path: &str, unused: &mut Vec<Unused<'a>>) {
        let Json::Object(members) = holder else { return };
        for (name, value) in members {
            let is_a_holder = matches!(value, Json::Object(_));
            if !self.is_used(value) && (is_a_holder || !self.holds_a_used_value(value)) {
                let pointer = format!("{path}{}", pointer_step(name));
                unused.push(Unused { pointer: pointer.clone(), name, is_a_holder });
                self.collect_unused(value, &pointer, unused);
            }
        }
    }

    fn is_used(&self, value: &Json) -> bool {
        self.used.borrow().iter().any(|used| std::ptr::eq(*used, value))
    }

    fn holds_a_used_value(&self, value: &Json) -> bool {
        self.is_used(value)
            || match value {
                Json::Object(members) => members.iter().any(|(_, member)| self.holds_a_used_value(member)),
                _ => value.items().iter().any(|item| self.holds_a_used_value(item)),
            }
    }
}

/// Whether two names differ only in case style, as `dueDate` and `due_date` do.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    letters(one).eq(letters(other))
}
