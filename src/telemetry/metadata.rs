//! Prometheus declares types and units for families: `x` for all of `x_bucket`, `x_sum` and `x_count`.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FamilyType {
    #[default]
    Unknown,
    Counter,
    Gauge,
    Histogram,
    GaugeHistogram,
    Summary,
}

impl FamilyType {
    pub fn named(word: &str) -> Self {
        match word {
            "counter" => Self::Counter,
            "gauge" | "info" | "stateset" => Self::Gauge,
            "histogram" => Self::Histogram,
            "gaugehistogram" => Self::GaugeHistogram,
            "summary" => Self::Summary,
            _ => Self::Unknown,
        }
    }

    /// The kind of the family's series that has this suffix, or none.
    pub fn kind(self, suffix: &str) -> Kind {
        match (self, suffix) {
            (Self::Counter, "" | "total") => Kind::Counter,
            (Self::Histogram | Self::Summary, "bucket" | "sum" | "count") => Kind::Part,
            (Self::Summary, "") => Kind::Quantile,
            (Self::Gauge, "" | "info") | (Self::GaugeHistogram, "gsum" | "gcount") => Kind::Gauge,
            (Self::GaugeHistogram, "bucket") => Kind::GaugeHistogram,
            _ => Kind::Untyped,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Family {
    pub declared_type: FamilyType,
    pub unit: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MetadataCache(HashMap<String, Family>);

impl MetadataCache {
    pub fn family(&mut self, name: &str) -> &mut Family {
        self.0.entry_ref(name).or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Family)> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Family> {
        self.0.get(name)
    }

    pub fn declares(&self, series_name: &str) -> bool {
        self.kind_and_unit(series_name).0 != Kind::Untyped
    }

    pub fn kind_and_unit(&self, series_name: &str) -> (Kind, &str) {
        if let Some(family) = self.0.get(series_name) {
            return (family.declared_type.kind(""), &family.unit);
        }
        let member = series_name.rsplit_once('_').and_then(|(family, suffix)| Some((self.0.get(family)?, suffix)));
        match member.map(|(family, suffix)| (family.declared_type.kind(suffix), family.unit.as_str())) {
            Some((Kind::Untyped, _)) | None => (Kind::Untyped, ""),
            Some(declared) => declared,
        }
    }
}
