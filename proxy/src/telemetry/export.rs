//! Exports telemetry over OTLP, as the standard `OTEL_*` variables configure it, and to Prometheus.
//!
//! Each exporter has its own thread and a bounded queue, so a collector that is down slows no query.

use std::time::Duration;

use anyhow::{Context, bail};
use opentelemetry::KeyValue;
use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use prometheus::Registry;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;

use super::SPANS;
use super::metrics::Metrics;

const SERVICE_NAME: &str = "dq-proxy";
/// How long a stopping proxy waits for queued telemetry to be sent.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

impl Telemetry {
    /// Starts the exporters. Metrics are also recorded in `prometheus`, if it is given.
    pub fn start(prometheus: Option<&Registry>) -> anyhow::Result<Self> {
        let mut telemetry = Self::default();
        let resource = resource();
        let (spans, metrics) = otlp_exporters()?;
        if let Some(exporter) = spans {
            let provider = SdkTracerProvider::builder().with_resource(resource.clone());
            telemetry.traces = Some(provider.with_batch_exporter(exporter).build());
        }
        if metrics.is_some() || prometheus.is_some() {
            let mut provider = SdkMeterProvider::builder().with_resource(resource);
            if let Some(exporter) = metrics {
                provider = provider.with_periodic_exporter(exporter);
            }
            if let Some(registry) = prometheus {
                let reader = opentelemetry_prometheus::exporter().scope_info_enabled(false);
                provider = provider.with_reader(reader.with_registry(registry.clone()).build()?);
            }
            Metrics::enable(&telemetry.metrics.insert(provider.build()).meter(SERVICE_NAME));
        }
        Ok(telemetry)
    }

    /// Fails if an `OTEL_*` variable would make [`Self::start`] fail. It sends nothing.
    pub fn check_environment() -> anyhow::Result<()> {
        otlp_exporters().map(drop)
    }

    pub fn span_layer(&self) -> Option<impl Layer<tracing_subscriber::Registry> + use<>> {
        let layer = tracing_opentelemetry::layer()
            .with_tracer(self.traces.as_ref()?.tracer(SERVICE_NAME))
            .with_location(false)
            .with_target(false)
            .with_threads(false)
            .with_tracked_inactivity(false);
        Some(layer.with_filter(filter_fn(|it| it.is_span() && it.target() == SPANS)))
    }

    pub fn stop(self) {
        // The providers shut down on other threads, because the SDK's own timeouts are longer and
        // one of them cannot be configured. The channel closes when both threads have ended.
        let (done, all_done) = std::sync::mpsc::channel::<()>();
        let also_done = done.clone();
        std::thread::spawn(move || (self.traces.map(|it| it.shutdown()), done));
        std::thread::spawn(move || (self.metrics.map(|it| it.shutdown()), also_done));
        let _ = all_done.recv_timeout(SHUTDOWN_TIMEOUT);
    }
}

fn otlp_exporters() -> anyhow::Result<(Option<SpanExporter>, Option<MetricExporter>)> {
    let spans = is_enabled("TRACES")?.then(|| SpanExporter::builder().build());
    let metrics = is_enabled("METRICS")?.then(|| MetricExporter::builder().build());
    Ok((spans.transpose().context("OTLP traces")?, metrics.transpose().context("OTLP metrics")?))
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_ascii_lowercase();
    (!value.is_empty()).then_some(value)
}

/// Whether to export `signal` over OTLP. The specification's default is to export to localhost, but
/// dq exports only if a variable asks for it.
fn is_enabled(signal: &str) -> anyhow::Result<bool> {
    let setting = |name: &str| {
        [format!("OTEL_EXPORTER_OTLP_{signal}_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")]
            .into_iter()
            .find_map(|name| Some((variable(&name)?, name)))
    };
    if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return Ok(false);
    }
    let exporter = format!("OTEL_{signal}_EXPORTER");
    let enabled = match variable(&exporter).as_deref() {
        None => setting("ENDPOINT").is_some(),
        Some("otlp") => true,
        Some("none") => false,
        Some(other) => bail!("{exporter} is `{other}`, and dq has only `otlp` and `none`"),
    };
    match setting("PROTOCOL") {
        Some((protocol, name)) if enabled && protocol != "http/protobuf" => bail!(
            "{name} is `{protocol}`, and dq speaks only `http/protobuf`, which collectors take on port 4318"
        ),
        _ => Ok(enabled),
    }
}

fn resource() -> Resource {
    let defaults = [
        KeyValue::new("service.name", SERVICE_NAME),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        // Without an instance id, the metrics of replicas would overwrite each other.
        KeyValue::new("service.instance.id", uuid::Uuid::now_v7().to_string()),
    ];
    let from_environment = Resource::builder().build();
    let unset = |it: &KeyValue| {
        from_environment.get(&it.key).is_none_or(|set| set.as_str().starts_with("unknown_service"))
    };
    Resource::builder().with_attributes(defaults.into_iter().filter(unset)).build()
}
