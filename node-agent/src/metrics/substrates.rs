//! Whether this node can use each substrate, read when it is scraped, so a deleted one leaves no series.

use aedile_substrates::{State, Substrates};
use prometheus::{
    IntGaugeVec, Opts,
    core::{Collector, Desc},
    proto::MetricFamily,
};

pub(crate) struct SubstrateHealth {
    substrates: Substrates,
    described: IntGaugeVec,
}

impl SubstrateHealth {
    pub fn new(substrates: Substrates) -> prometheus::Result<Self> {
        Ok(Self { substrates, described: gauges()? })
    }
}

fn gauges() -> prometheus::Result<IntGaugeVec> {
    IntGaugeVec::new(
        Opts::new("aedile_substrate_up", "1 while this node can use the substrate."),
        &["substrate"],
    )
}

impl Collector for SubstrateHealth {
    fn desc(&self) -> Vec<&Desc> {
        self.described.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let Ok(gauges) = gauges() else { return Vec::new() };
        for (name, health) in self.substrates.last_known() {
            gauges.with_label_values(&[name]).set((health.state == State::Ready).into());
        }
        gauges.collect()
    }
}
