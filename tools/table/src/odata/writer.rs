//! Writes the bodies of answers, with as much metadata as the client has asked for.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::names::{TABLE_NAME, TABLES, TYPE_SUFFIX};
use crate::json::{self, ObjectWriter};
use crate::model::{EdmType, Entity, Etag, Key, PARTITION_KEY, ROW_KEY, TIMESTAMP, Value};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'\'');

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Metadata {
    None,
    /// Etags, and the types that JSON does not imply.
    Minimal,
    /// Links too.
    Full,
}

impl Metadata {
    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Self::None => "application/json;odata=nometadata;streaming=true;charset=utf-8",
            Self::Minimal => "application/json;odata=minimalmetadata;streaming=true;charset=utf-8",
            Self::Full => "application/json;odata=fullmetadata;streaming=true;charset=utf-8",
        }
    }
}

/// Writes one element of a set, or a list of them.
pub(crate) struct Writer<'a> {
    pub(crate) metadata: Metadata,
    /// The account's address, with its last slash.
    pub(crate) base_url: &'a str,
    pub(crate) account_name: &'a str,
    /// The name of a table, or [`TABLES`].
    pub(crate) set: &'a str,
    /// The properties to show, unless all are.
    pub(crate) selected: Option<&'a [String]>,
}

/// An answer that is a list, while it is written.
pub(crate) struct List {
    json: Vec<u8>,
    pub(crate) elements: usize,
}

impl Writer<'_> {
    /// An answer that is one element, whose members `fill` writes.
    pub(crate) fn single(&self, fill: impl FnOnce(&mut ObjectWriter<'_>)) -> Vec<u8> {
        const BYTES_USUAL: usize = 1024;
        let mut json = Vec::with_capacity(BYTES_USUAL);
        let mut object = self.begin(&mut json, "/@Element");
        fill(&mut object);
        object.end();
        json
    }

    pub(crate) fn list(&self) -> List {
        let mut json = Vec::new();
        self.begin(&mut json, "").name("value").push(b'[');
        List { json, elements: 0 }
    }

    pub(crate) fn table(&self, name: &str, object: &mut ObjectWriter<'_>) {
        self.links(|| table_path(name), object);
        object.member(TABLE_NAME, name);
    }

    pub(crate) fn entity(&self, entity: &Entity<'_>, object: &mut ObjectWriter<'_>) {
        self.links(|| entity_path(self.set, &entity.key), object);
        if self.metadata >= Metadata::Minimal {
            Etag(entity.timestamp).write_json(object.name("odata.etag"));
        }
        let Some(selected) = self.selected else {
            object.member(PARTITION_KEY, &entity.key.partition);
            object.member(ROW_KEY, &entity.key.row);
            self.property(TIMESTAMP, &Value::DateTime(entity.timestamp), object);
            for own in &entity.properties {
                self.property(&own.name, &own.value, object);
            }
            return;
        };
        for name in selected {
            match entity.get(name) {
                Some(value) => self.property(name, &value, object),
                None => object.name(name).extend_from_slice(b"null"),
            }
        }
    }

    fn begin<'j>(&self, json: &'j mut Vec<u8>, suffix: &str) -> ObjectWriter<'j> {
        let mut object = ObjectWriter::new(json);
        if self.metadata >= Metadata::Minimal {
            let url = [self.base_url, "$metadata#", self.set, suffix].concat();
            object.member("odata.metadata", &url);
        }
        object
    }

    fn links(&self, path: impl FnOnce() -> String, object: &mut ObjectWriter<'_>) {
        if self.metadata == Metadata::Full {
            let path = path();
            object.member("odata.type", &[self.account_name, ".", self.set].concat());
            object.member("odata.id", &[self.base_url, &path].concat());
            object.member("odata.editLink", &path);
        }
    }

    fn property(&self, name: &str, value: &Value, object: &mut ObjectWriter<'_>) {
        let annotated_from = match value.edm_type() {
            EdmType::String | EdmType::Boolean | EdmType::Int32 => None,
            _ if name == TIMESTAMP => Some(Metadata::Full),
            _ => Some(Metadata::Minimal),
        };
        if annotated_from.is_some_and(|least| self.metadata >= least) {
            json::write_string(
                object.suffixed_name(name, TYPE_SUFFIX),
                value.edm_type().name(),
            );
        }
        value.write_json(object.name(name));
    }
}

impl List {
    /// Adds an element, whose members `fill` writes.
    pub(crate) fn push(&mut self, fill: impl FnOnce(&mut ObjectWriter<'_>)) {
        if self.elements > 0 {
            self.json.push(b',');
        }
        self.elements += 1;
        let mut object = ObjectWriter::new(&mut self.json);
        fill(&mut object);
        object.end();
    }

    pub(crate) fn bytes(&self) -> usize {
        self.json.len()
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.json.extend_from_slice(b"]}");
        self.json
    }
}

/// The address of a table, within its account.
pub(crate) fn table_path(name: &str) -> String {
    format!(
        "{TABLES}('{}')",
        utf8_percent_encode(name, ESCAPED_IN_PATHS)
    )
}

/// The address of an entity, within its account.
pub(crate) fn entity_path(table: &str, key: &Key) -> String {
    let [partition, row] = [&key.partition, &key.row].map(|text| text.replace('\'', "''"));
    let [table, partition, row] =
        [table, &partition, &row].map(|text| utf8_percent_encode(text, ESCAPED_IN_PATHS));
    format!("{table}({PARTITION_KEY}='{partition}',{ROW_KEY}='{row}')")
}
