//! Ed25519 signatures over a Policy's name, spec and signing time, carried in its annotations.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use aedile_crds::{PolicySpec, SIGNATURE_ANNOTATION, SIGNED_AT_ANNOTATION};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use jiff::Timestamp;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Keeps a signature made for anything else from passing as a Policy's.
const DOMAIN: &str = "aedile.dev/policy-signature/v1";
const KEY_PREFIX: &str = "ed25519:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("the Policy is not signed; sign it with `aedile policy sign`")]
    Unsigned,
    #[error("the annotation {0} is missing or malformed; sign the Policy again")]
    Malformed(&'static str),
    #[error("the spec does not fit the Policy schema; `aedile policy check` says where")]
    InvalidSpec,
    #[error("the Policy was changed after signing, or signed with a key that is not trusted")]
    Mismatch,
}

/// A public key, written as `ed25519:` and its 32 bytes in base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TrustedKey(VerifyingKey);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a public key as `aedile policy keygen` prints it: `ed25519:` and 44 characters of base64")]
pub struct InvalidKey;

impl From<&SigningKey> for TrustedKey {
    fn from(key: &SigningKey) -> Self {
        Self(key.verifying_key())
    }
}

impl FromStr for TrustedKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        let encoded = text.trim().strip_prefix(KEY_PREFIX).ok_or(InvalidKey)?;
        let bytes = BASE64.decode(encoded).map_err(|_| InvalidKey)?;
        VerifyingKey::try_from(bytes.as_slice()).map(Self).map_err(|_| InvalidKey)
    }
}

impl TryFrom<String> for TrustedKey {
    type Error = InvalidKey;

    fn try_from(text: String) -> Result<Self, InvalidKey> {
        text.parse()
    }
}

impl fmt::Display for TrustedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{KEY_PREFIX}{}", BASE64.encode(self.0.as_bytes()))
    }
}

impl From<TrustedKey> for String {
    fn from(key: TrustedKey) -> Self {
        key.to_string()
    }
}

/// Returns the annotations that sign this Policy.
pub fn sign(
    name: &str,
    spec: &Value,
    signed_at: Timestamp,
    key: &SigningKey,
) -> Result<BTreeMap<String, String>, SignatureError> {
    let signed_at = signed_at.to_string();
    let signature = key.sign(message(name, spec, &signed_at)?.as_bytes());
    Ok(BTreeMap::from([
        (SIGNATURE_ANNOTATION.to_owned(), BASE64.encode(signature.to_bytes())),
        (SIGNED_AT_ANNOTATION.to_owned(), signed_at),
    ]))
}

/// Returns when a trusted key signed this Policy. An older version verifies too: the caller
/// refuses it by comparing that time with the latest that it has seen under the name.
pub fn verify(
    name: &str,
    spec: &Value,
    annotations: &BTreeMap<String, String>,
    trusted: &[TrustedKey],
) -> Result<Timestamp, SignatureError> {
    let encoded = annotations.get(SIGNATURE_ANNOTATION).ok_or(SignatureError::Unsigned)?;
    let signature = (BASE64.decode(encoded.trim()).ok())
        .and_then(|bytes| Signature::from_slice(&bytes).ok())
        .ok_or(SignatureError::Malformed(SIGNATURE_ANNOTATION))?;
    let signed_at: Timestamp = (annotations.get(SIGNED_AT_ANNOTATION))
        .and_then(|text| text.parse().ok())
        .ok_or(SignatureError::Malformed(SIGNED_AT_ANNOTATION))?;
    let message = message(name, spec, &signed_at.to_string())?;
    let signed = trusted.iter().any(|key| key.0.verify_strict(message.as_bytes(), &signature).is_ok());
    if signed { Ok(signed_at) } else { Err(SignatureError::Mismatch) }
}

fn message(name: &str, spec: &Value, signed_at: &str) -> Result<String, SignatureError> {
    let mut message = json!([DOMAIN, name, signed_at, canonical(spec)?]);
    message.sort_all_objects();
    Ok(message.to_string())
}

/// One form for every spelling of a spec. Passing through the type evens out numbers. Leaving out
/// nulls and defaults undoes the API server's defaulting, and hides fields that a later release adds.
fn canonical(spec: &Value) -> Result<Value, SignatureError> {
    let mut spec = PolicySpec::deserialize(spec)
        .and_then(serde_json::to_value)
        .map_err(|_| SignatureError::InvalidSpec)?;
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    drop_defaults(&mut spec, settings.into_generator().into_root_schema_for::<PolicySpec>().as_value());
    Ok(spec)
}

fn drop_defaults(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let schema = &schema["properties"][name];
            // An absent default reads as null, so this drops nulls too.
            let keep = !field.is_null() && *field != schema["default"];
            drop_defaults(field, schema);
            keep
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_defaults(item, &schema["items"])),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNED_AT: &str = "2027-01-02T10:00:00Z";

    fn key(seed: u8) -> SigningKey {
        SigningKey::from_bytes(&[seed; 32])
    }

    fn spec() -> Value {
        json!({
            "namespaceSelector": {"matchLabels": {"aedile.dev/org": "legal"}},
            "folders": [{"name": "matters", "volume": {"persistentVolumeClaim": {"claimName": "matters"}}}],
            "classification": {
                "rules": [{"class": "restricted", "terms": ["Project Heron"]}],
                "analyzer": {"url": "http://presidio", "maxClass": "restricted", "class": "confidential", "minScore": 1.0},
            },
            "placement": [{"class": "restricted", "allow": ["local"]}],
            "tools": {"allow": []},
            "limits": {"budget": {"steps": 5, "wallClock": "90m"}},
        })
    }

    fn annotations() -> BTreeMap<String, String> {
        sign("legal", &spec(), SIGNED_AT.parse().unwrap(), &key(1)).unwrap()
    }

    fn check(
        name: &str,
        spec: &Value,
        annotations: &BTreeMap<String, String>,
    ) -> Result<String, SignatureError> {
        verify(name, spec, annotations, &[(&key(2)).into(), (&key(1)).into()]).map(|at| at.to_string())
    }

    /// Signatures in users' repositories break if this changes.
    #[test]
    fn the_signed_bytes_are_pinned() {
        assert_eq!(
            message("legal", &spec(), SIGNED_AT).unwrap(),
            concat!(
                r#"["aedile.dev/policy-signature/v1","legal","2027-01-02T10:00:00Z",{"classification":{"analyzer":"#,
                r#"{"class":"confidential","maxClass":"restricted","minScore":1.0,"url":"http://presidio"},"#,
                r#""rules":[{"class":"restricted","terms":["Project Heron"]}]},"#,
                r#""folders":[{"name":"matters","volume":{"persistentVolumeClaim":{"claimName":"matters"}}}],"#,
                r#""limits":{"budget":{"steps":5,"wallClock":"90m"}},"#,
                r#""namespaceSelector":{"matchLabels":{"aedile.dev/org":"legal"}},"#,
                r#""placement":[{"allow":["local"],"class":"restricted"}],"tools":{"allow":[]}}]"#,
            )
        );
    }

    #[test]
    fn a_signature_survives_what_the_api_server_does_to_a_spec() {
        let mut stored = spec();
        stored["folders"][0]["class"] = json!("restricted");
        stored["folders"][0]["writable"] = json!(false);
        stored["classification"]["rules"][0]["sealed"] = json!(false);
        stored["classification"]["analyzer"]["minScore"] = json!(1);
        stored["statusMaxClass"] = Value::Null;
        assert_eq!(check("legal", &stored, &annotations()).as_deref(), Ok(SIGNED_AT));
    }

    #[test]
    fn any_change_of_meaning_breaks_it() {
        let changes: [fn(&mut Value); 4] = [
            |spec| spec["folders"][0]["class"] = json!("public"),
            |spec| spec["placement"][0]["allow"] = json!(["local", "frontier"]),
            |spec| spec["tools"] = json!({}),
            |spec| spec["namespaceSelector"] = json!({}),
        ];
        for change in changes {
            let mut changed = spec();
            change(&mut changed);
            assert_eq!(check("legal", &changed, &annotations()), Err(SignatureError::Mismatch), "{changed}");
        }
        assert_eq!(check("sales", &spec(), &annotations()), Err(SignatureError::Mismatch));

        let mut postdated = annotations();
        postdated.insert(SIGNED_AT_ANNOTATION.into(), "2028-01-01T00:00:00Z".into());
        assert_eq!(check("legal", &spec(), &postdated), Err(SignatureError::Mismatch));
    }

    #[test]
    fn each_failure_has_its_own_error() {
        let stranger = sign("legal", &spec(), SIGNED_AT.parse().unwrap(), &key(3)).unwrap();
        assert_eq!(check("legal", &spec(), &stranger), Err(SignatureError::Mismatch));
        assert_eq!(check("legal", &spec(), &BTreeMap::new()), Err(SignatureError::Unsigned));
        assert_eq!(check("legal", &json!({"tols": {}}), &annotations()), Err(SignatureError::InvalidSpec));
        for annotation in [SIGNATURE_ANNOTATION, SIGNED_AT_ANNOTATION] {
            let mut broken = annotations();
            broken.insert(annotation.into(), "soon".into());
            assert_eq!(check("legal", &spec(), &broken), Err(SignatureError::Malformed(annotation)));
        }
    }

    #[test]
    fn a_key_reads_back_from_its_line() {
        let trusted = TrustedKey::from(&key(1));
        assert_eq!(format!("{trusted}\n").parse(), Ok(trusted));
        assert_eq!("ed25519:AAAA".parse::<TrustedKey>(), Err(InvalidKey));
    }
}
