//! The OpenAPI document. Every schema in it is generated from the type that is read or written.

use handraise_protocol::Code;
use handraise_protocol::ticket::{SavedAnswer, TeamTool, Ticket};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::problem::{MEDIA_TYPE, Problem};
use super::requests::{NewQuery, NewReply, SavedSearch, Waiting};
use crate::program::MAX_KEY;

const ERRORS: [(u16, &str); 8] = [
    (400, "The request cannot be read."),
    (401, "The token is missing or wrong."),
    (403, "The agent does not know this client."),
    (404, "This client has no such ticket."),
    (413, "The request is too large."),
    (422, "The request cannot be carried out as it is, or its key was used for another request."),
    (429, "This client is past one of its limits."),
    (503, "The agent is away. Tickets stay good, so try again."),
];

struct Schemas(SchemaGenerator);

impl Schemas {
    fn content<T: JsonSchema>(&mut self, media_type: &str) -> Value {
        json!({ media_type: { "schema": self.0.subschema_for::<T>() } })
    }

    fn body<T: JsonSchema>(&mut self) -> Value {
        json!({ "required": true, "content": self.content::<T>("application/json") })
    }

    fn problem(&mut self, description: &str) -> Value {
        json!({ "description": description, "content": self.content::<Problem>(MEDIA_TYPE) })
    }

    /// A parameter in the query string for each field.
    fn parameters<T: JsonSchema>(&mut self) -> Vec<Value> {
        let schema = T::json_schema(&mut self.0).to_value();
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|all| all.contains(&name.into()))
        };
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parameter = |(name, field): (&String, &Value)| json!({ "name": name, "in": "query", "required": is_required(name), "description": field["description"], "schema": field });
        fields.map(parameter).collect()
    }

    /// An operation whose success has this status and a `T`.
    fn operation<T: JsonSchema>(
        &mut self,
        id: &str,
        summary: &str,
        status: u16,
        parameters: &[Value],
    ) -> Value {
        let mut responses: Map<_, _> =
            ERRORS.iter().map(|(status, why)| (status.to_string(), self.problem(why))).collect();
        let success = json!({ "description": "It was carried out.", "content": self.content::<T>("application/json") });
        responses.insert(status.to_string(), success);
        json!({ "operationId": id, "summary": summary, "parameters": parameters, "responses": responses })
    }
}

pub(super) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|own| own.definitions_path = "/components/schemas".into());
    let mut schemas = Schemas(settings.into_generator());
    let (waiting, search) = (schemas.parameters::<Waiting>(), schemas.parameters::<SavedSearch>());
    let ticket = [
        json!({ "name": "ticket", "in": "path", "required": true, "schema": schemas.0.subschema_for::<Code>() }),
    ];
    let key = [json!({
        "name": "Idempotency-Key",
        "in": "header",
        "description": "The same request with the same key gives the same ticket, for 24 hours and while the query is open.",
        "schema": { "type": "string", "minLength": 1, "maxLength": MAX_KEY },
    })];
    let (to_ask, to_wait) = ([&waiting[..], &key].concat(), [&waiting[..], &ticket].concat());

    let teams = schemas.operation::<Vec<TeamTool>>(
        "listTeams",
        "List the teams that this client may ask",
        200,
        &[],
    );
    let saved = schemas.operation::<Vec<SavedAnswer>>(
        "findSavedAnswers",
        "Find a team's saved answers to a question, without asking anyone",
        200,
        &search,
    );
    let mut ask =
        schemas.operation::<Ticket>("ask", "Ask a team, or request its approval", 201, &to_ask);
    ask["requestBody"] = schemas.body::<NewQuery>();
    let link =
        |id| json!({ "operationId": id, "parameters": { "ticket": "$response.body#/ticket" } });
    ask["responses"]["201"]["links"] =
        json!({ "collect": link("collect"), "withdraw": link("withdraw"), "reply": link("reply") });
    let collect = schemas.operation::<Ticket>(
        "collect",
        "Get a ticket, or wait for it to end",
        200,
        &to_wait,
    );
    let withdraw = schemas.operation::<Ticket>(
        "withdraw",
        "Withdraw a query if it is open. Its ticket stays, with the outcome",
        200,
        &ticket,
    );
    let mut reply =
        schemas.operation::<Ticket>("reply", "Answer an expert's follow-up", 200, &to_wait);
    reply["requestBody"] = schemas.body::<NewReply>();
    reply["responses"]["409"] = schemas.problem("The follow-up has been answered or withdrawn.");

    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Handraise",
            "version": "1",
            "description": "Ask people a question or for an approval, and collect the outcome.",
        },
        "security": [{ "token": [] }],
        "paths": {
            "/api/v1/teams": { "get": teams },
            "/api/v1/saved-answers": { "get": saved },
            "/api/v1/queries": { "post": ask },
            "/api/v1/queries/{ticket}": { "get": collect, "delete": withdraw },
            "/api/v1/queries/{ticket}/replies": { "post": reply },
        },
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas.0.take_definitions(true),
        },
    })
}
