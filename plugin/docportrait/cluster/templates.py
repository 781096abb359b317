"""Gets our fields into the indices that a source will have later, without replacing anyone's template.

Only one index template applies to a new index, so we never add one. We join the one that wins: through its
own `@custom` component where it offers one, or else as one more component. Where none applies, a legacy template
of ours does, since legacy templates add up. Any index that this misses gets the fields from `blockers.prepare`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from docportrait.cluster.blockers import is_strict
from docportrait.cluster.client import Cluster, Json, RefusedError, escape
from docportrait.cluster.mappings import MARK, merge, record_mapping

_SET_BY_CLUSTER = ("created_date", "created_date_millis", "modified_date", "modified_date_millis")
_OF_EVERY_INTEGRATION = {f"{kind}{otel}@custom" for kind in ("logs", "metrics", "traces") for otel in ("", "-otel")}
_NOT_ON_SERVERLESS = 410  # the answer there for legacy templates


@dataclass(frozen=True)
class Change:
    what: str
    path: str
    body: Json | None = None  # None deletes


def add_to_templates(cluster: Cluster, name: str, patterns: Sequence[str], dry_run: bool = False) -> list[str]:
    return _apply(cluster, _additions(cluster, name, patterns), dry_run)


def remove_from_templates(cluster: Cluster, name: str, dry_run: bool = False) -> list[str]:
    return _apply(cluster, _removals(cluster, name), dry_run)


def _apply(cluster: Cluster, changes: Iterator[Change], dry_run: bool) -> list[str]:
    """A refusal is reported and stops nothing else: the product works without templates."""
    done = []
    try:
        for change in changes:
            try:
                if not dry_run:
                    cluster.request("DELETE" if change.body is None else "PUT", change.path, change.body)
                done.append(change.what)
            except RefusedError as error:
                if error.status != _NOT_ON_SERVERLESS:
                    done.append(f"could not {change.what}: {error.reason}")
    except RefusedError as error:
        if error.status != _NOT_ON_SERVERLESS:
            done.append(f"could not read the templates: {error.reason}")
    return done


def _additions(cluster: Cluster, name: str, patterns: Sequence[str]) -> Iterator[Change]:
    templates, components, ours = _read(cluster, "index"), _read(cluster, "component"), f"{name}-record"
    winners = {future: _winner(templates, future) for pattern in patterns for future in _future_names(cluster, pattern)}
    unused = {title for title, component in components.items() if title != ours and name in _users(component)}
    for winner in sorted({winner for winner in winners.values() if winner}):
        template = templates[winner]
        parts = template.get("composed_of", [])
        if any(is_strict(_mappings(body)) for body in (template, *(components.get(part, {}) for part in parts))):
            continue
        custom = next((p for p in reversed(parts) if p.endswith("@custom") and p not in _OF_EVERY_INTEGRATION), None)
        if not custom and template.get("_meta", {}).get("managed"):  # its owner would undo the change
            continue
        part = custom or ours
        before = components.get(part, {})
        mark = {"_meta": {MARK: sorted({*_users(before), name})}}
        components[part] = merge(before, {"template": {"mappings": record_mapping()}} | mark)
        _mappings(components[part])["properties"] |= record_mapping()["properties"]  # ours replace older ones
        unused.discard(part)
        if not before or name not in _users(before) or _fields(before) != _fields(components[part]):
            yield Change(f"put the fields into component template {part}", _path("component", part), components[part])
        if part not in parts:  # first, so that all else overrides it
            joined = template | {"composed_of": [ours, *parts]}
            yield Change(f"add {ours} to index template {winner}", _path("index", winner), joined)
    yield from (_withdrawal(name, title, components[title]) for title in sorted(unused))
    if loose := sorted(future for future, winner in winners.items() if not winner and "*" in future):
        legacy = {"index_patterns": loose, "mappings": record_mapping()}
        yield Change(f"put legacy template {ours} for {', '.join(loose)}", f"_template/{ours}", legacy)


def _removals(cluster: Cluster, name: str) -> Iterator[Change]:
    components, ours = _read(cluster, "component"), f"{name}-record"
    if name in _users(components.get(ours, {})):
        for title, template in _read(cluster, "index").items():
            if ours in template.get("composed_of", []):
                template["composed_of"].remove(ours)
                yield Change(f"take {ours} out of index template {title}", _path("index", title), template)
        yield Change(f"delete component template {ours}", _path("component", ours))
    for title, component in components.items():
        if title != ours and name in _users(component):
            yield _withdrawal(name, title, component)
    legacy = cluster.request("GET", "_template", filter_path="*.mappings.properties.docportrait")
    if ours in legacy:
        yield Change(f"delete legacy template {ours}", f"_template/{ours}")


def _withdrawal(name: str, title: str, component: Json) -> Change:
    _users(component).remove(name)
    if not _users(component):  # no other deployment needs the fields
        del component["_meta"][MARK]
        _mappings(component).get("properties", {}).pop("docportrait", None)
    return Change(f"take the fields out of component template {title}", _path("component", title), component)


def _future_names(cluster: Cluster, pattern: str) -> set[str]:
    """Names and patterns that stand for what the source will create: a rollover counts up from its last index."""
    found = cluster.request("GET", f"_resolve/index/{escape(pattern)}")
    streams = {stream["name"] for stream in found["data_streams"]}
    aliased = {index for alias in found["aliases"] for index in alias["indices"] if not index.startswith(".ds-")}
    indices = {index["name"] for index in found["indices"] if "data_stream" not in index}
    written = {part for part in pattern.split(",") if not part.startswith("-")}
    return streams | indices | written | {re.sub(r"-[\d.-]+$", "-*", index) for index in aliased}


def _winner(templates: dict[str, Json], index: str) -> str | None:
    matching = [
        title for title, body in templates.items() if any(fnmatchcase(index, p) for p in body["index_patterns"])
    ]
    return max(matching, key=lambda title: templates[title].get("priority", 0), default=None)


def _read(cluster: Cluster, kind: str) -> dict[str, Json]:
    return {
        entry["name"]: {key: value for key, value in entry[f"{kind}_template"].items() if key not in _SET_BY_CLUSTER}
        for entry in cluster.request("GET", f"_{kind}_template")[f"{kind}_templates"]
    }


def _path(kind: str, title: str) -> str:
    return f"_{kind}_template/{escape(title)}"


def _mappings(body: Json) -> Json:
    mappings: Json = body.get("template", {}).get("mappings", {})
    return mappings


def _fields(component: Json) -> Json | None:
    fields: Json | None = _mappings(component).get("properties", {}).get("docportrait")
    return fields


def _users(component: Json) -> list[str]:
    """The deployments that put our fields into a component."""
    names: list[str] = component.get("_meta", {}).get(MARK, [])
    return names
