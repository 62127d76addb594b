use crate::telemetry::{Labels, name};

const USUAL: &str = "environment env deployment_environment deployment_environment_name \
    service service_name service_namespace version service_version app_version route http_route \
    method http_method http_request_method code status_code http_status_code http_response_status_code \
    region cloud_region zone availability_zone cloud_availability_zone cluster cluster_name k8s_cluster_name \
    namespace k8s_namespace_name kubernetes_namespace job instance service_instance_id \
    host hostname host_name pod pod_name k8s_pod_name kubernetes_pod_name";

/// The labels whose values may be written where they are kept and shared. Others could name a person.
#[derive(Clone, Debug, PartialEq)]
pub struct Shareable(Vec<String>);

impl Default for Shareable {
    fn default() -> Self {
        Self::new(USUAL.split_whitespace())
    }
}

impl Shareable {
    pub fn new<'a>(labels: impl IntoIterator<Item = &'a str>) -> Self {
        Self(labels.into_iter().map(name::normalize_label).collect())
    }

    pub fn labels(&self) -> &[String] {
        &self.0
    }

    pub fn keep(&self, labels: &Labels) -> Labels {
        let kept = labels.iter().filter(|(label, _)| self.0.contains(label));
        kept.map(|(label, value)| (label.clone(), value.clone())).collect()
    }
}
