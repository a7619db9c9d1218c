//! Services that are served from their descriptors alone, over gRPC and REST.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::{any, post};
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use rowonce_replicate::datastream::Datastream;
use rowonce_transfer::Transfers;
use rowonce_transport::{Result, async_trait};
use rowonce_wire::{Code, DESCRIPTOR_SET, Status};

use crate::transcode::Rule;
use crate::{App, grpc, transcode};

static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(DESCRIPTOR_SET).expect("codegen wrote it"));

/// Answers unary methods by their names. Requests and responses are encoded protobuf.
#[async_trait]
pub(crate) trait Handler: Send + Sync {
    async fn call(&self, method: &str, request: Vec<u8>) -> Result<Vec<u8>>;
}

#[derive(Default)]
pub(crate) struct Services(Vec<Method>);

pub(crate) struct Method {
    pub(crate) descriptor: MethodDescriptor,
    rules: Vec<Rule>,
    handler: Arc<dyn Handler>,
}

impl Services {
    pub(crate) fn add(&mut self, services: &[&str], handler: impl Handler + 'static) {
        let handler: Arc<dyn Handler> = Arc::new(handler);
        for name in services {
            let service = POOL.get_service_by_name(name).expect("the protos define it");
            self.0.extend(service.methods().map(|descriptor| Method {
                rules: Rule::all_of(&descriptor),
                descriptor,
                handler: handler.clone(),
            }));
        }
    }

    pub(crate) fn routes(&self) -> Router<App> {
        let rest = Router::new().route("/v1/{*path}", any(transcode::answer));
        self.0.iter().enumerate().fold(rest, |router, (at, method)| {
            let service = method.descriptor.parent_service();
            let path = format!("/{}/{}", service.full_name(), method.descriptor.name());
            let answer = move |State(app): State<App>, call: Request| async move {
                grpc::described(&app, &app.services.0[at], call).await
            };
            router.route(&path, post(answer))
        })
    }

    pub(crate) fn has(&self, service: &str) -> bool {
        self.0.iter().any(|method| method.descriptor.parent_service().full_name() == service)
    }

    /// The method and the rule for a REST call, and the fields that its path gives.
    pub(crate) fn route(&self, verb: &http::Method, path: &str) -> Option<Route<'_>> {
        let rules =
            self.0.iter().flat_map(|method| method.rules.iter().map(move |rule| (method, rule)));
        let routes =
            rules.filter_map(|(method, rule)| Some((method, rule, rule.bind(verb, path)?)));
        routes.max_by_key(|(_, rule, _)| rule.has_suffix())
    }
}

type Route<'a> = (&'a Method, &'a Rule, Vec<(String, String)>);

impl Method {
    pub(crate) async fn call(&self, request: Vec<u8>) -> Result<DynamicMessage> {
        let response = self.handler.call(self.descriptor.name(), request).await?;
        DynamicMessage::decode(self.descriptor.output(), &response[..])
            .map_err(|error| Status::new(Code::Internal, error))
    }
}

#[async_trait]
impl Handler for Datastream {
    async fn call(&self, method: &str, request: Vec<u8>) -> Result<Vec<u8>> {
        self.call(method, request).await
    }
}

#[async_trait]
impl Handler for Transfers {
    async fn call(&self, method: &str, request: Vec<u8>) -> Result<Vec<u8>> {
        self.call(method, request).await
    }
}
