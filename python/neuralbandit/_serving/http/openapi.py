"""The service's description, from its endpoints' annotations."""

from typing import Any

from pydantic import TypeAdapter
from starlette.responses import Response

from neuralbandit._base.version import __version__
from neuralbandit._serving.http.bodies import Problem
from neuralbandit._serving.http.route import NEEDS_NO_TOKEN, Endpoint


def describe(endpoints: list[Endpoint], has_token: bool, root_path: str) -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    paths: dict[str, dict[str, Any]] = {}

    def holding(kind: type, description: str) -> dict[str, Any]:
        if issubclass(kind, Response):
            return {"description": description, "content": {kind.media_type: {}}}
        schema = TypeAdapter(kind).json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(schema.pop("$defs", {}) | {kind.__name__: schema})
        content = {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}
        return {"description": description, "content": {"application/json": content}}

    problems = {
        "4XX": holding(Problem, "A mistake, which `detail` names"),
        "503": holding(Problem, "The store is unavailable; try again"),
    }
    for endpoint in endpoints:
        work, body, answer = endpoint.work, endpoint.body, endpoint.work.__annotations__["return"]
        success = {"200": holding(answer, "OK")} if answer else {"204": {"description": "Done"}}
        entry: dict[str, Any] = {"operationId": work.__name__, "description": work.__doc__}
        entry["responses"] = success | problems
        if "{name}" in endpoint.label:
            name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
            entry["parameters"] = [name]
        if body and endpoint.method == "GET":
            fields = body.model_json_schema()["properties"].items()
            entry["parameters"] = [{"name": key, "in": "query", "schema": s} for key, s in fields]
        elif body:
            entry["requestBody"] = holding(body, "JSON") | {"required": endpoint.method == "POST"}
        if has_token and endpoint.path not in NEEDS_NO_TOKEN:
            entry["security"] = [{"token": []}]
        paths.setdefault(endpoint.label, {})[endpoint.method.lower()] = entry
    token = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "neuralbandit", "version": __version__},
        "servers": [{"url": root_path or "/"}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": token},
    }
