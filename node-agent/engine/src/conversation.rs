//! The loop: plan if the agent does, ask the model, run the tools it calls, and ask again until it
//! answers. Each stage is a turn of one conversation, so what was sent is always its transcript.

use std::{collections::VecDeque, fmt};

use serde_json::Value;

use crate::{
    Completion, Context, Expect, Message, ModelRequest, Plan, Planning, ToolCall, ToolResult, alias,
    plan::{JUDGE, verdict_schema},
    schema,
};

/// How often one reply is sent back for not fitting its schema.
const MOST_REPAIRS: u8 = 2;
const MOST_REPLANS: u8 = 2;

/// How an agent goes about its task.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Method {
    pub planning: Planning,
    /// The answer that came of a plan is checked.
    pub critic: bool,
    /// The schema of the answer.
    pub output: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    pub context: Context,
    method: Method,
    stage: Stage,
    unanswered: VecDeque<ToolCall>,
    repairs: u8,
    plans: u8,
}

#[derive(Clone, Debug, PartialEq)]
enum Stage {
    Planning,
    Planned(Plan),
    Working,
    /// The whole task is one tool call.
    Calling,
    Judging {
        answer: String,
    },
    Answered,
    GaveUp(GaveUp, String),
}

#[derive(Debug, PartialEq)]
pub enum Next<'a> {
    Infer,
    /// The calls that have no result yet, in order.
    Call(&'a VecDeque<ToolCall>),
    CarryOut(&'a Plan),
    Answer,
    GiveUp(GaveUp, &'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// No plan fitted its schema, repairs notwithstanding. The next two are alike.
    NoPlan,
    NoVerdict,
    NoAnswer,
    /// The critic did not pass the answer to the last plan.
    Rejected,
    /// The call that was the whole task failed.
    ToolFailed,
}

/// An outcome arrived for a step that the conversation was not waiting on.
#[derive(Debug, PartialEq, Eq)]
pub struct OutOfTurn;

impl fmt::Display for OutOfTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a result does not belong to the step before it")
    }
}

impl std::error::Error for OutOfTurn {}

impl Conversation {
    /// `opening` holds the mission, the model's settings, any earlier turns and the caller's message.
    pub fn new(mut opening: ModelRequest, method: Method) -> Self {
        if let Some(schema) = &method.output {
            opening.system += &format!("\n\nYour final answer is JSON alone, and fits this schema: {schema}");
        }
        let (context, unanswered) = (Context::new(opening), VecDeque::new());
        let mut this = Self { context, method, stage: Stage::Working, unanswered, repairs: 0, plans: 0 };
        if this.method.planning != Planning::Never {
            this.enter(Stage::Planning, this.method.planning.instructions());
        }
        this
    }

    /// Makes one call, with no model. Its result is the answer.
    pub fn calling(opening: ModelRequest, call: ToolCall) -> Self {
        let mut this = Self::new(opening, Method::default());
        this.context.push(Message::Assistant { text: String::new(), tool_calls: vec![call.clone()] });
        Self { stage: Stage::Calling, unanswered: [call].into(), ..this }
    }

    pub fn next(&self) -> Next<'_> {
        match &self.stage {
            _ if !self.unanswered.is_empty() => Next::Call(&self.unanswered),
            Stage::Planning | Stage::Working | Stage::Judging { .. } => Next::Infer,
            Stage::Planned(plan) => Next::CarryOut(plan),
            Stage::Calling | Stage::Answered => Next::Answer,
            Stage::GaveUp(how, why) => Next::GiveUp(*how, why),
        }
    }

    /// Whether the next outcome may turn out to be the answer.
    pub fn is_answering(&self) -> bool {
        self.stage == Stage::Calling || (self.stage == Stage::Working && self.unanswered.is_empty())
    }

    /// The most that the next result, of a call or of a plan's step, may add to a room of `declared` bytes.
    pub fn result_limit(&self, declared: Option<usize>) -> usize {
        let awaited = match &self.stage {
            Stage::Planned(plan) => plan.steps().count(),
            _ => self.unanswered.len(),
        };
        self.context.result_limit(declared, awaited)
    }

    /// The form that the next reply must have.
    pub fn expect(&self, has_tools: bool) -> Expect {
        match (&self.stage, &self.method.output) {
            (Stage::Planning, _) => Expect::Json(self.planning().schema()),
            (Stage::Judging { .. }, _) => Expect::Json(verdict_schema()),
            (_, Some(schema)) if !has_tools || self.repairs > 0 => Expect::Json(schema.clone()),
            _ => Expect::Anything,
        }
    }

    /// Before a reply is recorded: takes out what its request gave no room for, and gives tools their names.
    pub fn tidy(&self, completion: &mut Completion) {
        let request = self.context.request();
        let is_json = matches!(request.expect, Expect::Json(_));
        if is_json {
            completion.tool_calls.clear();
        }
        if is_json || (self.method.output.is_some() && completion.tool_calls.is_empty()) {
            completion.text = schema::unfenced(&completion.text).to_owned();
        }
        if let Expect::Call(name) = &request.expect
            && completion.tool_calls.is_empty()
            && let Ok(arguments @ Value::Object(_)) = serde_json::from_str(schema::unfenced(&completion.text))
        {
            completion.text.clear();
            completion.tool_calls.push(ToolCall { id: "repaired".into(), name: name.clone(), arguments });
        }
        for call in &mut completion.tool_calls {
            if let Some(tool) = request.tools.iter().find(|tool| alias(&tool.name) == call.name) {
                call.name.clone_from(&tool.name);
            }
        }
    }

    pub fn model_replied(&mut self, completion: Completion) -> Result<(), OutOfTurn> {
        let Next::Infer = self.next() else { return Err(OutOfTurn) };
        let Completion { text, tool_calls, .. } = completion;
        self.unanswered.extend(tool_calls.iter().cloned());
        self.context.push(Message::Assistant { text: text.clone(), tool_calls });
        if self.unanswered.is_empty()
            && let Err(fault) = self.consider(text)
        {
            self.repair(fault);
        }
        Ok(())
    }

    pub fn tool_returned(&mut self, result: ToolResult) -> Result<(), OutOfTurn> {
        let call = self.unanswered.pop_front().ok_or(OutOfTurn)?;
        if self.stage == Stage::Calling && result.is_error {
            self.stage = Stage::GaveUp(GaveUp::ToolFailed, result.text.clone());
        }
        self.context.push(Message::Tool { call_id: call.id, result });
        Ok(())
    }

    /// Takes the outcome of the plan's step `number`.
    pub fn step_ended(&mut self, number: usize, outcome: Result<String, String>) -> Result<(), OutOfTurn> {
        let Stage::Planned(plan) = &mut self.stage else { return Err(OutOfTurn) };
        plan.settle(number, outcome).ok_or(OutOfTurn)?;
        if plan.ready().next().is_none() {
            let report = plan.report();
            self.enter(
                Stage::Working,
                format!("The plan was carried out.\n\n{report}\n\nNow give your final answer to the task."),
            );
        }
        Ok(())
    }

    /// Moves on from a reply that calls no tool, or says what is wrong with it.
    fn consider(&mut self, reply: String) -> Result<(), String> {
        match &self.stage {
            Stage::Planning => match Plan::read(self.planning(), &reply, self.plans)? {
                plan if plan.is_empty() => self.go_without_plan(),
                plan => (self.stage, self.plans, self.repairs) = (Stage::Planned(plan), self.plans + 1, 0),
            },
            Stage::Judging { answer } => {
                let verdict = schema::read(&verdict_schema(), &reply)?;
                if verdict["passed"] == true {
                    self.stage = Stage::Answered;
                } else if self.plans > MOST_REPLANS {
                    let feedback = verdict["feedback"].as_str().unwrap_or_default();
                    self.stage =
                        Stage::GaveUp(GaveUp::Rejected, format!("{feedback}\n\nThe last answer:\n{answer}"));
                } else {
                    let again = Planning::Always.instructions();
                    self.enter(Stage::Planning, format!("Put right what the critic found. {again}"));
                }
            }
            _ => {
                self.method.output.iter().try_for_each(|output| schema::read(output, &reply).map(drop))?;
                if self.plans > 0 && self.method.critic {
                    self.enter(Stage::Judging { answer: reply }, JUDGE.to_owned());
                } else {
                    self.stage = Stage::Answered;
                }
            }
        }
        Ok(())
    }

    fn repair(&mut self, fault: String) {
        if self.repairs < MOST_REPAIRS {
            self.repairs += 1;
            self.context.push(Message::User(format!(
                "That reply cannot be used: {fault}. Write it again, as JSON alone."
            )));
        } else if self.stage == Stage::Planning && self.planning() == Planning::Auto {
            self.go_without_plan();
        } else {
            let how = match self.stage {
                Stage::Planning => GaveUp::NoPlan,
                Stage::Judging { .. } => GaveUp::NoVerdict,
                _ => GaveUp::NoAnswer,
            };
            self.stage = Stage::GaveUp(how, fault);
        }
    }

    fn go_without_plan(&mut self) {
        self.enter(Stage::Working, "Now carry out the task yourself, without a plan.".to_owned());
    }

    /// Once a plan has failed, doing without one is no longer a choice.
    fn planning(&self) -> Planning {
        if self.plans > 0 { Planning::Always } else { self.method.planning }
    }

    fn enter(&mut self, stage: Stage, instructions: String) {
        (self.stage, self.repairs) = (stage, 0);
        self.context.push(Message::User(instructions));
    }
}
