//! Attributes as labels, and the resources and scopes that every signal comes in.

use std::fmt::Write;

use crate::telemetry::batch::Label;
use crate::telemetry::interner::Interner;
use crate::telemetry::protobuf::{each_field, each_inner};
use crate::telemetry::{Batch, MAX_BODY_BYTES, Malformed, ResourceScope};

/// How deep arrays and maps may lie in each other.
const MAX_DEPTH: usize = 50;

/// Fills a batch from OTLP's nested messages.
pub struct BatchBuilder<'a> {
    pub batch: &'a mut Batch,
    attributes: Interner<&'a [u8]>,
    rendered: String,
}

impl<'a> BatchBuilder<'a> {
    /// Calls `add` with each scope of a request, and the message that holds its items. `signal` sets their senders apart.
    pub fn read(
        request: &'a [u8],
        signal: &str,
        batch: &'a mut Batch,
        mut add: impl FnMut(&mut Self, ResourceScope, &'a [u8]) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut builder = Self { batch, attributes: Interner::default(), rendered: String::new() };
        // Fields may come in any order, so a message is walked for its head and again for its items.
        each_inner(request, 1, |resource| {
            let sender = builder.resource(resource, signal)?;
            each_inner(resource, 2, |scope| {
                let resource_scope = builder.scope(scope, sender)?;
                add(&mut builder, resource_scope, scope)?;
                builder.batch.check_size()
            })
        })
    }

    fn resource(&mut self, message: &'a [u8], signal: &str) -> Result<ResourceScope, Malformed> {
        self.begin_labels();
        each_inner(message, 1, |resource| each_inner(resource, 1, |attribute| self.attribute(attribute)))?;
        Ok(self.batch.sender(signal))
    }

    fn scope(&mut self, message: &'a [u8], sender: ResourceScope) -> Result<ResourceScope, Malformed> {
        self.begin_labels();
        each_inner(message, 1, |scope| {
            each_field(scope, |number, field| match number {
                1 => field.text().map(|name| self.batch.label("otel_scope_name", name)),
                2 => field.text().map(|version| self.batch.label("otel_scope_version", version)),
                3 => self.attribute(field.bytes()?),
                _ => Ok(()),
            })
        })?;
        Ok(self.batch.scope(sender))
    }

    #[inline]
    pub fn begin_labels(&mut self) {
        self.attributes.begin_series();
    }

    #[inline]
    pub fn attribute(&mut self, message: &'a [u8]) -> Result<(), Malformed> {
        self.label(message).map(|label| self.batch.attach(label))
    }

    #[inline]
    pub fn label(&mut self, message: &'a [u8]) -> Result<Label, Malformed> {
        // Only so many are compared with those of the point before.
        if self.attributes.count() >= 256 {
            self.begin_labels();
        }
        self.batch.check_size()?;
        self.attributes.label(message, self.batch, |batch| {
            let (key, value) = key_and_value(message)?;
            self.rendered.clear();
            render(value, &mut self.rendered, 0).map(|()| batch.intern(key, &self.rendered))
        })
    }
}

fn key_and_value(message: &[u8]) -> Result<(&str, &[u8]), Malformed> {
    let mut key = "";
    let mut value: &[u8] = &[];
    each_field(message, |number, field| match number {
        1 => field.text().map(|text| key = text),
        2 => field.bytes().map(|bytes| value = bytes),
        _ => Ok(()),
    })?;
    Ok((key, value))
}

/// An array becomes its items with commas between, which is also how a tag lists several keys.
fn render(value: &[u8], text: &mut String, depth: usize) -> Result<(), Malformed> {
    if depth > MAX_DEPTH || text.len() > MAX_BODY_BYTES {
        return Err(Malformed::because("an attribute is too deep or too large"));
    }
    let start = text.len();
    each_field(value, |number, field| {
        // Of several kinds of value, the last one counts.
        if number <= 7 {
            text.truncate(start);
        }
        let _cannot_fail = match number {
            1 => text.write_str(field.text()?),
            2 => write!(text, "{}", field.integer()? != 0),
            3 => write!(text, "{}", field.integer()?.cast_signed()),
            4 => write!(text, "{}", field.double()?),
            5 => {
                let mut separator = "";
                return each_inner(field.bytes()?, 1, |item| {
                    text.push_str(std::mem::replace(&mut separator, ","));
                    render(item, text, depth + 1)
                });
            }
            6 => {
                return each_inner(field.bytes()?, 1, |entry| {
                    let (key, value) = key_and_value(entry)?;
                    text.extend([key, "="]);
                    render(value, text, depth + 1).map(|()| text.push(';'))
                });
            }
            7 => text.write_str(&hex::encode(field.bytes()?)),
            _ => Ok(()),
        };
        Ok(())
    })
}
