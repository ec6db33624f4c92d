use aedile_crds::Class;
use schemars::JsonSchema;
use serde_json::Value;

/// What a Waiting run asks of a person.
#[derive(JsonSchema)]
pub struct Request {
    /// `RUN:SEQ` of the entry that stopped the run.
    id: String,
    /// The run that a caller started: this one, or its first ancestor.
    root: String,
    namespace: String,
    agent: String,
    /// Who started the run.
    by: String,
    class: Class,
    #[schemars(extend("enum" = ["Approval", "PlanApproval", "Question", "UnknownOutcome"]))]
    reason: String,
    /// The tool that is to be approved.
    tool: Option<String>,
    /// What `always` would consent to. If null, that answer is refused.
    family: Option<aedile_crds::Consent>,
    #[schemars(extend("format" = "date-time"))]
    since: String,
    #[schemars(extend("format" = "date-time"))]
    deadline: Option<String>,
    /// Only with `payloads`.
    asked: Option<Asked>,
}

#[derive(JsonSchema)]
struct Asked {
    /// The question, the plan, or the call in words.
    text: String,
    /// The call's arguments, exactly as they will be used.
    arguments: Option<Value>,
    /// The only answers that a question takes.
    choices: Option<Vec<String>>,
}

/// A family of tools that an agent may use without asking.
#[derive(JsonSchema)]
#[schemars(rename = "StandingConsent")]
pub struct Consent {
    namespace: String,
    agent: String,
    family: aedile_crds::Consent,
    /// Who gave it.
    by: String,
    #[schemars(extend("format" = "date-time"))]
    since: String,
}
