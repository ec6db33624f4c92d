//! A model server's own measurements, under one set of names for both servers.

/// The counts start again from zero when the server does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub running: f64,
    pub waiting: f64,
    /// The part of the KV cache in use, which only vLLM reports.
    pub kv_cache: Option<f64>,
    pub prompt_tokens: f64,
    pub generated_tokens: f64,
    /// Passes through the model. It moves while a long answer is still being written.
    pub steps: f64,
}

impl Figures {
    /// Reads the Prometheus text of `/metrics`. vLLM has a sample for each of its engines.
    pub(super) fn parse(page: &str) -> Self {
        let mut figures = Self::default();
        for line in page.lines() {
            let name = line.split(['{', ' ']).next().unwrap_or_default();
            let Some(value) = line.rsplit(' ').next().and_then(|value| value.parse::<f64>().ok()) else {
                continue;
            };
            match name {
                "llamacpp:requests_processing" | "vllm:num_requests_running" => figures.running += value,
                "llamacpp:requests_deferred" | "vllm:num_requests_waiting" => figures.waiting += value,
                "llamacpp:prompt_tokens_total" | "vllm:prompt_tokens_total" => figures.prompt_tokens += value,
                "llamacpp:tokens_predicted_total" | "vllm:generation_tokens_total" => {
                    figures.generated_tokens += value;
                }
                "llamacpp:n_decode_total" | "vllm:iteration_tokens_total_count" => figures.steps += value,
                "vllm:kv_cache_usage_perc" => {
                    figures.kv_cache = Some(value.max(figures.kv_cache.unwrap_or(0.0)))
                }
                _ => {}
            }
        }
        figures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_engines_of_one_server_add_up() {
        let page = "# HELP vllm:num_requests_running Number of requests in model execution batches 7\n\
                    vllm:num_requests_running{engine=\"0\",model_name=\"a b\"} 2.0\n\
                    vllm:num_requests_running{engine=\"1\",model_name=\"a b\"} 1.0\n\
                    vllm:num_requests_waiting_by_reason{reason=\"capacity\"} 9.0\n\
                    vllm:kv_cache_usage_perc{engine=\"0\"} 0.5\n\
                    vllm:kv_cache_usage_perc{engine=\"1\"} 0.25\n\
                    vllm:iteration_tokens_total_count{engine=\"0\"} 1e3\n";
        let expected = Figures { running: 3.0, kv_cache: Some(0.5), steps: 1000.0, ..Figures::default() };
        assert_eq!(Figures::parse(page), expected);
    }
}
