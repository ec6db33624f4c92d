//! The measurements and the span of one model call, whether a run or an app made it.

use std::{sync::Arc, time::Instant};

use aedile_crds::{Class, Cost};
use aedile_ledger::{StepId, entry::Failure};
use aedile_ledger_http::health::TRACE;
use tracing::{Span, field::Empty};

use super::{Metrics, ModelSeries};

/// It is counted when it is dropped: as abandoned, unless it has [ended](Self::end).
pub(crate) struct ModelCall {
    metrics: Arc<ModelSeries>,
    class: Class,
    substrate: String,
    cost: Cost,
    started: Instant,
    has_begun: bool,
    outcome: &'static str,
    span: Span,
}

impl Metrics {
    pub fn model_call(&self, step: StepId, class: Class, substrate: &str, cost: Option<Cost>) -> ModelCall {
        let span = tracing::trace_span!(
            target: TRACE,
            "model call",
            otel.kind = "client",
            otel.status_code = Empty,
            aedile.step = %step,
            aedile.class = class.name(),
            aedile.substrate = substrate,
            aedile.outcome = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
        );
        ModelCall {
            metrics: self.models.clone(),
            class,
            substrate: substrate.to_owned(),
            cost: cost.unwrap_or_default(),
            started: Instant::now(),
            has_begun: false,
            outcome: "abandoned",
            span,
        }
    }
}

impl ModelCall {
    /// A piece of the answer has come.
    pub fn piece(&mut self) {
        if !std::mem::replace(&mut self.has_begun, true) {
            let seconds = self.started.elapsed().as_secs_f64();
            self.metrics.first_token_seconds.with_label_values(&[&self.substrate]).observe(seconds);
        }
    }

    pub fn used(&self, input: u64, output: u64) {
        let Self { metrics, substrate, cost, span, .. } = self;
        metrics.tokens.with_label_values(&[substrate, "input"]).inc_by(input);
        metrics.tokens.with_label_values(&[substrate, "output"]).inc_by(output);
        let millionths = input as f64 * cost.input_per_million + output as f64 * cost.output_per_million;
        metrics.cost.with_label_values(&[substrate]).inc_by(millionths / 1e6);
        span.record("gen_ai.usage.input_tokens", input as i64)
            .record("gen_ai.usage.output_tokens", output as i64);
    }

    pub fn end(mut self, failure: Option<Failure>) {
        self.outcome = match failure {
            None => "ok",
            Some(Failure::Unreachable) => "unreachable",
            Some(Failure::Timeout) => "timeout",
            Some(Failure::Overloaded) => "overloaded",
            Some(Failure::Rejected) => "rejected",
            Some(Failure::ContextOverflow) => "context-overflow",
            Some(Failure::InvalidResponse) => "invalid-response",
            Some(Failure::Abandoned | Failure::ToolError) => "abandoned",
        };
        self.span.record("otel.status_code", failure.map(|_| "error"));
    }
}

impl Drop for ModelCall {
    fn drop(&mut self) {
        let Self { metrics, class, substrate, started, outcome, span, .. } = &*self;
        metrics.model_calls.with_label_values(&[class.name(), substrate, outcome]).inc();
        metrics.model_seconds.with_label_values(&[substrate]).observe(started.elapsed().as_secs_f64());
        span.record("aedile.outcome", outcome);
    }
}
