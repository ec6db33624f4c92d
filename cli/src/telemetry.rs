//! Logs to standard error, and traces to the OpenTelemetry collector that the environment names.

use aedile_ledger_http::health::TRACE;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::Level;
use tracing_subscriber::{EnvFilter, filter::Targets, prelude::*};

const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];
/// These log what they carry: messages, pages, and the hosts that a model names.
const SILENT: [&str; 6] = ["h2", "html5ever", "hyper_util", "reqwest", "rmcp", "rustls"];

/// Dropping it sends the last spans.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    pub fn start(in_a_pod: bool) -> Self {
        let default = if in_a_pod { "warn,aedile=info" } else { "off" };
        let filter = EnvFilter::try_from_env("AEDILE_LOG").unwrap_or_else(|_| EnvFilter::new(default));
        let filter = SILENT
            .iter()
            .flat_map(|name| format!("{name}=off").parse())
            .fold(filter, EnvFilter::add_directive);
        let logs = tracing_subscriber::fmt::layer().with_writer(anstream::stderr);
        let logs = if in_a_pod { logs.json().flatten_event(true).boxed() } else { logs.boxed() };

        let is_wanted =
            ENDPOINTS.iter().any(|name| std::env::var_os(name).is_some_and(|url| !url.is_empty()));
        let exporter = is_wanted.then(|| SpanExporter::builder().with_http().build()).transpose();
        let fault = exporter.as_ref().err().map(ToString::to_string);
        let provider = exporter.ok().flatten().map(|exporter| {
            let resource = Resource::builder().with_service_name("aedile").build();
            SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build()
        });
        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("aedile"));
            let bare = layer
                .with_location(false)
                .with_threads(false)
                .with_target(false)
                .with_tracked_inactivity(false);
            bare.with_filter(Targets::new().with_target(TRACE, Level::TRACE))
        });
        tracing_subscriber::registry().with(logs.with_filter(filter)).with(traces).init();
        if let Some(fault) = fault {
            tracing::warn!(fault, "no traces are sent");
        }
        Self(provider)
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_ref().map(SdkTracerProvider::shutdown) {
            tracing::warn!(%error, "the last traces were not sent");
        }
    }
}
