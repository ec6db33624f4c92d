use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{Class, SecretKeyRef, validation::Checker};

/// How material gets its class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Classification {
    /// The class of text that a caller types. If no policy sets it, internal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Class>,
    /// Rules that raise the class of material in which they find something.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<ClassificationRule>,
    /// A second classifier, which can only raise the class. While it is down, steps hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub analyzer: Option<Analyzer>,
}

/// Gives a class to material in which any of its detectors, patterns, paths or terms matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.detectors) || has(self.patterns) || has(self.paths) || has(self.terms) || has(self.termsFrom)",
    "message": "set at least one of detectors, patterns, paths, terms and termsFrom",
}]))]
pub struct ClassificationRule {
    /// The class that a match gives.
    pub class: Class,
    /// Built-in detectors, each with its checksum where there is one.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub detectors: Vec<Detector>,
    /// Regular expressions, without look-around or back-references.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
    /// Globs over the paths of files, such as `/tenders/bids/**`.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Words and phrases, in any letter case. Whoever can read the Policy can read them.
    #[schemars(length(max = 10000))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<String>,
    /// More terms, one a line, from a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms_from: Option<TermsFrom>,
    /// Whether matching material is never redacted or briefed.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub sealed: bool,
}

/// Where more terms come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TermsFrom {
    /// A key of a Secret in the release's namespace.
    pub secret_key_ref: SecretKeyRef,
}

/// An HTTP service that speaks the Presidio analyzer's API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Analyzer {
    /// The service's base URL, to which /analyze is added.
    #[schemars(length(max = 2048), pattern("^https?://"))]
    pub url: String,
    /// The highest class that may be sent to the service.
    pub max_class: Class,
    /// The class that its findings give.
    pub class: Class,
    /// The language of the text, as the service names it.
    #[serde(default = "english")]
    pub language: String,
    /// The kinds of entity to look for, such as PERSON. Omitted, all that the service knows.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<String>,
    /// The lowest score that counts as a finding, from 0 to 1.
    #[serde(default = "even_odds")]
    #[schemars(range(min = 0, max = 1))]
    pub min_score: f64,
}

fn english() -> String {
    "en".to_owned()
}

fn even_odds() -> f64 {
    0.5
}

/// A built-in detector.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Detector {
    Iban,
    PaymentCard,
    Email,
    Phone,
    PrivateKey,
    ApiToken,
    ItFiscalCode,
    FrNir,
    DeTaxId,
    EsDni,
    NlBsn,
    GbNino,
    GbNhs,
    UsSsn,
}

impl Detector {
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.as_array().expect("it has that length");

    /// The name that a Policy uses.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Classification {
    pub(super) fn check(&self, at: &mut Checker) {
        at.each("rules", &self.rules, 256, ClassificationRule::check);
        at.optional("analyzer", &self.analyzer, |analyzer, at| {
            at.http_url("url", &analyzer.url);
            at.filled("language", &analyzer.language);
            at.require("minScore", (0.0..=1.0).contains(&analyzer.min_score), "must be between 0 and 1");
        });
    }
}

impl ClassificationRule {
    /// A rule that matches nothing yet.
    pub const fn new(class: Class) -> Self {
        Self {
            class,
            detectors: Vec::new(),
            patterns: Vec::new(),
            paths: Vec::new(),
            terms: Vec::new(),
            terms_from: None,
            sealed: false,
        }
    }

    fn check(&self, at: &mut Checker) {
        let listed = self.detectors.len() + self.patterns.len() + self.paths.len() + self.terms.len();
        at.require(
            "",
            listed > 0 || self.terms_from.is_some(),
            "set at least one of detectors, patterns, paths, terms and termsFrom",
        );
        at.each("patterns", &self.patterns, 256, |pattern, at| at.filled("", pattern));
        at.each("paths", &self.paths, 256, |glob, at| at.filled("", glob));
        at.each("terms", &self.terms, 10_000, |term, at| at.filled("", term));
        at.optional("termsFrom.secretKeyRef", &self.terms_from, |from, at| from.secret_key_ref.check(at));
    }
}
