//! Jolokia's protocol over the MBeans that ActiveMQ has: read, search, list, exec and version, by GET or POST.

mod beans;
mod name;
mod operations;

use axum::body::Bytes;
use axum::extract::{Extension, Query, State};
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use axum::{Json, Router};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use self::beans::Bean;
use self::name::ObjectName;
use super::access::Operator;
use super::broker::Broker;
use super::content::{Fields, plain};
use super::failure::{Failure, Result};
use super::link::now_ms;

const ROOT: &str = "/api/jolokia";
const BATCH_REQUESTS_MAX: usize = 1000;

pub fn routes() -> Router<Broker> {
    let paths = [ROOT.into(), format!("{ROOT}/"), format!("{ROOT}/{{*path}}")];
    paths.iter().fold(Router::new(), |routes, path| routes.route(path, get(by_get).post(by_post)))
}

/// One HTTP request, which may hold many of Jolokia's.
struct Call {
    broker: Broker,
    operator: Operator,
    options: Fields,
}

async fn by_get(
    State(broker): State<Broker>,
    Extension(operator): Extension<Operator>,
    Query(options): Query<Fields>,
    uri: Uri,
) -> Json<Value> {
    let path = options.get("p").cloned();
    let path = path.unwrap_or_else(|| percent_decode_str(&uri.path()[ROOT.len()..]).decode_utf8_lossy().into());
    Json(Call { broker, operator, options }.answer(request_in(&path)).await)
}

async fn by_post(
    State(broker): State<Broker>,
    Extension(operator): Extension<Operator>,
    Query(options): Query<Fields>,
    body: Bytes,
) -> Json<Value> {
    let call = Call { broker, operator, options };
    Json(match serde_json::from_slice(&body) {
        Ok(Value::Array(requests)) if requests.len() > BATCH_REQUESTS_MAX => {
            refusal(Failure::invalid(format!("A batch may hold {BATCH_REQUESTS_MAX} requests.")), Value::Null)
        }
        Ok(Value::Array(requests)) => {
            let mut answers = Vec::new();
            for request in requests {
                answers.push(call.answer(request).await);
            }
            answers.into()
        }
        Ok(request) => call.answer(request).await,
        Err(error) => refusal(Failure::invalid(error), Value::Null),
    })
}

/// Splits at slashes. `!` makes the next character plain.
fn split_path(path: &str) -> Vec<String> {
    let (mut parts, mut chars) = (vec![String::new()], path.trim_start_matches('/').chars());
    while let Some(char) = chars.next() {
        match char {
            '/' => parts.push(String::new()),
            _ => {
                parts.last_mut().expect("there is a first").extend(if char == '!' { chars.next() } else { Some(char) })
            }
        }
    }
    parts.pop_if(|last| last.is_empty());
    parts
}

fn request_in(path: &str) -> Value {
    let mut parts = split_path(path).into_iter();
    let kind = parts.next().unwrap_or_else(|| "version".into());
    let mut request = json!({ "type": kind });
    if kind != "list" {
        parts.next().into_iter().for_each(|name| request["mbean"] = name.into());
    }
    if kind == "exec" {
        request["operation"] = parts.next().into();
        request["arguments"] = parts
            .map(|text| Some(if text == "\"\"" { String::new() } else { text }).filter(|text| text != "[null]"))
            .collect();
        return request;
    }
    if let Some(names) = (kind == "read").then(|| parts.next()).flatten() {
        request["attribute"] = if names.contains(',') { names.split(',').collect() } else { names.into() };
    }
    let inner: Vec<_> = parts.map(|part| part.replace('!', "!!").replace('/', "!/")).collect();
    if !inner.is_empty() {
        request["path"] = inner.join("/").into();
    }
    request
}

fn refusal(failure: Failure, request: Value) -> Value {
    let class = match failure.status {
        StatusCode::NOT_FOUND if failure.text.contains("no attribute") => "javax.management.AttributeNotFoundException",
        StatusCode::NOT_FOUND => "javax.management.InstanceNotFoundException",
        StatusCode::FORBIDDEN => "java.lang.SecurityException",
        StatusCode::BAD_REQUEST => "java.lang.IllegalArgumentException",
        _ => "java.lang.IllegalStateException",
    };
    let error = format!("{class} : {failure}");
    json!({ "request": request, "status": failure.status.as_u16(), "error_type": class, "error": error })
}

impl Call {
    async fn answer(&self, mut request: Value) -> Value {
        let outcome = self.carry_out(&request).await;
        request.as_object_mut().and_then(|request| request.remove("config"));
        match outcome {
            Ok(value) => json!({ "request": request, "value": value, "status": 200, "timestamp": now_ms() / 1000 }),
            Err(failure) => refusal(failure, request),
        }
    }

    async fn carry_out(&self, request: &Value) -> Result<Value> {
        let name = || ObjectName::parse(&plain(&request["mbean"]));
        let path = split_path(&plain(&request["path"]));
        let value = match plain(&request["type"]).to_ascii_lowercase().as_str() {
            "read" => self.read(&name()?, request).await?,
            "search" => self.find(&name()?).await?.iter().map(|(name, _)| name.to_string()).collect(),
            "list" => self.list(&path).await?,
            "exec" => {
                let arguments = request["arguments"].as_array().map_or(&[][..], Vec::as_slice);
                self.execute(&self.find_one(&name()?).await?, &plain(&request["operation"]), arguments).await?
            }
            "version" => {
                let info = json!({ "product": "ringmq", "vendor": "ringmq", "version": env!("CARGO_PKG_VERSION") });
                json!({ "agent": "1.7.2", "protocol": "7.2", "config": {}, "info": info })
            }
            other => return Err(Failure::invalid(format!("{other:?} is not read, search, list, exec or version."))),
        };
        path.iter().try_fold(value, |mut value, step| {
            let inner = match step.parse::<usize>() {
                Ok(index) if value.is_array() => value.get_mut(index),
                _ => value.get_mut(step),
            };
            inner.map(Value::take).ok_or_else(|| Failure::absent(format!("attribute at {step:?}")))
        })
    }

    async fn find_one(&self, name: &ObjectName) -> Result<Bean> {
        let found = if name.is_pattern() { None } else { self.find(name).await?.pop() };
        Ok(found.ok_or_else(|| Failure::absent(format!("MBean {name}")))?.1)
    }

    async fn read(&self, name: &ObjectName, request: &Value) -> Result<Value> {
        let wanted: Vec<String> = match &request["attribute"] {
            Value::Array(names) => names.iter().map(plain).collect(),
            name => name.as_str().map(String::from).into_iter().collect(),
        };
        if name.is_pattern() {
            let mut values = Map::new();
            for (name, bean) in self.find(name).await? {
                let attributes = self.attributes(&bean, &wanted).await?;
                values.extend((!attributes.is_empty()).then(|| (name.to_string(), attributes.into())));
            }
            return if values.is_empty() { Err(Failure::absent(format!("MBean {name}"))) } else { Ok(values.into()) };
        }
        let mut attributes = self.attributes(&self.find_one(name).await?, &wanted).await?;
        let is_lenient = plain(&request["config"]["ignoreErrors"]) == "true"
            || self.options.get("ignoreErrors").is_some_and(|text| text == "true");
        match (wanted.iter().find(|name| !attributes.contains_key(*name)), request["attribute"].as_str()) {
            (Some(name), only) if only.is_some() || !is_lenient => Err(Failure::absent(format!("attribute {name:?}"))),
            (_, Some(only)) => Ok(attributes.remove(only).unwrap_or_default()),
            _ => Ok(attributes.into()),
        }
    }

    /// Describes only the MBean that the path names, if it names one.
    async fn list(&self, path: &[String]) -> Result<Value> {
        let pattern = if let [domain, keys, ..] = path { format!("{domain}:{keys}") } else { "*:*".into() };
        let mut described = Map::new();
        for (name, bean) in self.find(&ObjectName::parse(&pattern)?).await? {
            let describe = |(name, value): (String, Value)| {
                (name.clone(), json!({ "desc": name, "rw": false, "type": java_type(&value) }))
            };
            let attributes: Map<_, _> = self.attributes(&bean, &[]).await?.into_iter().map(describe).collect();
            let description =
                json!({ "desc": name.to_string(), "attr": attributes, "op": operations::describe(&bean) });
            described.insert(path.get(1).cloned().unwrap_or_else(|| name.keys_text()), description);
        }
        Ok(json!({ name::DOMAIN: described }))
    }
}

fn java_type(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "double",
        Value::Number(_) => "long",
        Value::Array(_) => "[Ljavax.management.ObjectName;",
        _ => "java.lang.String",
    }
}
