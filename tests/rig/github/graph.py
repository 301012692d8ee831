"""Executes GraphQL against GitHub's published schema."""

import functools
import re

import graphql

from rig.tools import require_package

from .errors import ApiError
from .graph_nodes import QueryError, root
from .messages import Response

MOST_NODES = 500_000


@functools.cache
def schema():
    text = (require_package("@octokit/graphql-schema") / "schema.graphql").read_text()
    # Descriptions are most of the parsing time, and GitHub's own deprecations fail graphql-core's schema check.
    return graphql.build_schema(re.sub(r'""".*?"""', "", text, flags=re.S), assume_valid=True, no_location=True)


def serve(hub, request):
    if not request.token:
        return Response(401, ApiError(401, "This endpoint requires you to be authenticated.").body)
    variables = request.body.get("variables") or {}
    try:
        document = graphql.parse(request.body["query"])
        errors = graphql.validate(schema(), document)
    except graphql.GraphQLSyntaxError as error:
        errors = [error]
    data = None
    if not errors:
        fetches, nodes = _size(document, variables)
        if nodes > MOST_NODES:
            errors = [graphql.GraphQLError(f"This query requests up to {nodes:,} possible nodes, over {MOST_NODES:,}.")]
        else:
            start = root(hub, request.token, cost=max(1, round(fetches / 100)), node_count=nodes)
            name = request.body.get("operationName")
            result = graphql.execute(schema(), document, start, None, variables, name, field_resolver=_resolve)
            data, errors = result.data, result.errors or []
    body = {} if data is None else {"data": data}
    for error in errors:
        expected = isinstance(error.original_error, QueryError)
        body.setdefault("errors", []).append(
            error.formatted | ({"type": error.original_error.type} if expected else {})
        )
        if not expected:
            hub.violations.append(f"GraphQL: {error.message}")
    return Response(200, body)


def _resolve(source, info, **arguments):
    if info.field_name not in source:
        raise NotImplementedError(f"the stand-in lacks {info.parent_type.name}.{info.field_name}")
    value = source[info.field_name]
    return value(**arguments) if callable(value) else value


def _size(document, variables):
    """(connection fetches, nodes), counted as GitHub does: as if every page were full."""
    fragments = {each.name.value: each for each in document.definitions if each.kind == "fragment_definition"}

    def pages(node, parents):
        if node.kind == "fragment_spread":
            node = fragments[node.name.value]
        for argument in getattr(node, "arguments", None) or ():
            size = graphql.value_from_ast_untyped(argument.value, variables)
            if argument.name.value in ("first", "last") and isinstance(size, int):
                yield parents, parents * size
                parents *= size
        for child in node.selection_set.selections if node.selection_set else ():
            yield from pages(child, parents)

    found = [page for each in document.definitions if each.kind == "operation_definition" for page in pages(each, 1)]
    return sum(fetches for fetches, _ in found), sum(nodes for _, nodes in found)
