//! A model server's own figures. It listens on loopback, so its node-agent passes them on.

use std::sync::Arc;

use aedile_substrates::{Figures, Sidecar, State};
use prometheus::{
    Counter, Gauge, Opts,
    core::{Collector, Desc},
    proto::MetricFamily,
};

type Reading = fn(&Figures, State) -> Option<f64>;

const SERIES: [(&str, &str, Reading); 6] = [
    ("ready", "1 while this pod's model server answers prompts.", |_, state| {
        Some((state == State::Ready).into())
    }),
    ("running_requests", "Requests that the server is working on.", |figures, _| Some(figures.running)),
    ("waiting_requests", "Requests in the server's queue.", |figures, _| Some(figures.waiting)),
    ("kv_cache_ratio", "The part of vLLM's KV cache that is in use.", |figures, _| figures.kv_cache),
    ("prompt_tokens_total", "Tokens that the server has read.", |figures, _| Some(figures.prompt_tokens)),
    ("generated_tokens_total", "Tokens that the server has written.", |figures, _| {
        Some(figures.generated_tokens)
    }),
];

pub(crate) struct SidecarMetrics {
    sidecar: Arc<Sidecar>,
    series: Vec<(Opts, Reading)>,
    descriptions: Vec<Desc>,
}

impl SidecarMetrics {
    pub fn new(substrate: &str, sidecar: Arc<Sidecar>) -> prometheus::Result<Self> {
        let options = |name, help| {
            Opts::new(name, help).namespace("aedile_sidecar").const_label("substrate", substrate)
        };
        let series: Vec<_> =
            SERIES.iter().map(|&(name, help, reading)| (options(name, help), reading)).collect();
        let descriptions = series.iter().map(|(options, _)| prometheus::core::Describer::describe(options));
        Ok(Self { sidecar, descriptions: descriptions.collect::<Result<_, _>>()?, series })
    }
}

impl Collector for SidecarMetrics {
    fn desc(&self) -> Vec<&Desc> {
        self.descriptions.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let (figures, state) = (self.sidecar.figures(), *self.sidecar.state().borrow());
        let samples = self
            .series
            .iter()
            .filter_map(|(options, reading)| sample(options, reading(&figures, state)?).ok());
        samples.flatten().collect()
    }
}

fn sample(options: &Opts, value: f64) -> prometheus::Result<Vec<MetricFamily>> {
    Ok(if options.name.ends_with("_total") {
        let counter = Counter::with_opts(options.clone())?;
        counter.inc_by(value.max(0.0));
        counter.collect()
    } else {
        let gauge = Gauge::with_opts(options.clone())?;
        gauge.set(value);
        gauge.collect()
    })
}
