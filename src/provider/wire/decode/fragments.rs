//! Joins the tool call fragments of chat completions, however a server numbers, names and splits them.

use std::collections::HashSet;

use serde_json::Value;

use super::{MAX_BLOCKS, is_json};
use crate::message::ToolCall;
use crate::provider::wire::parse_arguments;

pub struct Fragment<'a> {
    pub index: Option<u64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
    pub extra: &'a Value,
}

#[derive(Default)]
pub struct Calls(Vec<PartialCall>);

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    call: ToolCall,
    /// Where the latest piece of the arguments starts.
    latest: usize,
    /// Some piece did not start with the one before it. Otherwise each piece is all the arguments
    /// so far.
    is_incremental: bool,
}

impl Calls {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, fragment: &Fragment, is_offered: impl Fn(&str) -> bool) {
        let owner = self.owner(fragment).and_then(|position| self.0.get_mut(position));
        match owner.filter(|partial| !partial.is_other_tool(fragment.name, &is_offered)) {
            Some(partial) => partial.extend(fragment),
            None => {
                let mut partial = PartialCall { index: fragment.index, ..PartialCall::default() };
                partial.extend(fragment);
                self.0.push(partial);
            }
        }
    }

    pub fn finish(self) -> Vec<ToolCall> {
        let calls = self.0.into_iter().flat_map(PartialCall::finish);
        // Proxies may close with a copy of each call.
        let mut seen = HashSet::new();
        calls
            .filter(|call| !call.name.is_empty() || !call.arguments.is_empty())
            .filter(|call| {
                call.id.is_empty()
                    || seen.insert((call.id.clone(), call.name.clone(), meaning(&call.arguments)))
            })
            .collect()
    }

    /// The call that `fragment` continues, going by its id and index.
    fn owner(&self, fragment: &Fragment) -> Option<usize> {
        let Fragment { index, id, name, arguments, .. } = *fragment;
        let find = |test: &dyn Fn(&PartialCall) -> bool| self.0.iter().rposition(test);
        let at_index = |partial: &PartialCall| index.is_none() || partial.index == index;
        let has_id = |partial: &PartialCall| !id.is_empty() && partial.call.id == id;
        if let Some(position) = find(&|partial| has_id(partial) && at_index(partial)) {
            return Some(position);
        }
        let is_midway = !arguments.is_empty() && !arguments.trim_start().starts_with('{');
        if name.is_empty()
            && let Some(position) = find(&has_id)
        {
            return Some(position);
        }
        let Some(position) = find(&at_index) else {
            // Some servers count chunks and not calls.
            let continues_last = id.is_empty() && name.is_empty() && !self.0.last()?.is_whole();
            return continues_last.then(|| self.0.len() - 1);
        };
        let partial = self.0.get(position)?;
        if id.is_empty() {
            return Some(position);
        }
        // The id is new. It may only be late, or the server may make one up for every chunk.
        let may_continue =
            partial.call.id.is_empty() || is_midway || (name.is_empty() && index.is_some());
        (may_continue && !partial.is_whole()).then_some(position)
    }
}

impl PartialCall {
    fn is_whole(&self) -> bool {
        self.call.arguments.trim_end().ends_with('}') && is_json(&self.call.arguments)
    }

    /// Whether `name` starts another call, and is neither a repeat nor the rest of this one's name.
    fn is_other_tool(&self, name: &str, is_offered: impl Fn(&str) -> bool) -> bool {
        let own = &self.call.name;
        let differs = !name.is_empty() && !own.is_empty() && name != own;
        differs && (!self.call.arguments.is_empty() || (is_offered(own) && is_offered(name)))
    }

    fn extend(&mut self, fragment: &Fragment) {
        let call = &mut self.call;
        if call.id.is_empty() {
            call.id = fragment.id.into();
        }
        call.name.push_str(fragment.name.strip_prefix(&call.name).unwrap_or(fragment.name));
        if !fragment.extra.is_null() {
            call.extra = Some(fragment.extra.clone());
        }
        if !fragment.arguments.is_empty() {
            let previous = call.arguments.split_at(self.latest).1;
            self.is_incremental |= !fragment.arguments.starts_with(previous);
            self.latest = call.arguments.len();
            call.arguments.push_str(fragment.arguments);
        }
    }

    /// One call, or several if the server ran them together under one id and index.
    fn finish(self) -> Vec<ToolCall> {
        let Self { mut call, latest, is_incremental, .. } = self;
        if is_json(&call.arguments) {
            return vec![call];
        }
        if !is_incremental {
            call.arguments.drain(..latest);
        }
        let Some(objects) = objects(&call.arguments) else {
            return vec![call];
        };
        let with_arguments = |arguments| ToolCall {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments,
            extra: call.extra.take(),
        };
        objects.into_iter().map(with_arguments).collect()
    }
}

/// The distinct objects in `text`, if it is nothing but objects. An empty one is a placeholder.
fn objects(text: &str) -> Option<Vec<String>> {
    let mut values =
        serde_json::Deserializer::from_str(text).into_iter::<&serde_json::value::RawValue>();
    let mut objects = Vec::new();
    for value in values.by_ref().take(MAX_BLOCKS) {
        objects.push(parse_arguments(value.ok()?.get()).ok()?);
    }
    objects.dedup_by_key(|object| meaning(object));
    if objects.len() > 1 {
        objects.retain(|object| object != "{}");
    }
    (values.next().is_none() && !objects.is_empty()).then_some(objects)
}

/// The arguments as a value, so that two spellings of them compare equal.
fn meaning(arguments: &str) -> Value {
    let parsed = parse_arguments(arguments).ok().and_then(|text| serde_json::from_str(&text).ok());
    parsed.unwrap_or_else(|| arguments.into())
}
