"""Turns one record into an access, or says why it is none."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, get_args

from msgspec import Struct

from docportrait.detection.access import Access
from docportrait.detection.calendar import day_and_hour
from docportrait.sources.audience import Audiences
from docportrait.sources.identity import Identity, IdentitySettings, split_account
from docportrait.sources.keys import Keys
from docportrait.sources.paths import clean_path, extension_of, ignores_case, split_path
from docportrait.sources.preset import PLACEHOLDER, Preset, Role
from docportrait.sources.record import VALUE_LIMIT, Picker, Values, as_text
from docportrait.sources.rules import Rules, action_reader
from docportrait.sources.settings import SourceSettings
from docportrait.sources.values import client_of, parse_address, parse_size, parse_time

CLOCK_SKEW = 86_400_000  # milliseconds; a sender in the wrong time zone is less than a day ahead
_USER_LIMIT = 256  # bytes; a user's name is part of ids, which the cluster limits to 512
_MOST_EXTRA = 10  # values of one extra field, or labels
# Rules see these as an access has them. Among a record's values they are kept under ":NAME".
_CLEANED = ("user", "application", "path", "folder", "name", "extension", "access.action")
_PARTS = (
    "time", "user", "domain", "id", "path", "url", "hash", "name", "working_directory",
    "owner", "size", "host", "ip", "key",
)  # fmt: skip
_DETAILS = ("country", "device", "managed", "file_type")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_PARSED = "parsed."  # the prefix of the fields that a preset's `parse` extracts
_first = itemgetter(0)


class Reading(Struct, frozen=True, gc=False):
    access: Access
    key: str  # joins it to the content index; "" if nothing does
    text: str | None  # if the record itself holds it


class Unscorable(Struct, frozen=True):
    """An access that lacks something. Its status is written back."""

    status: str


class Noise(Struct, frozen=True):
    """Not a person opening a document. It is counted, and never written to."""

    reason: str


class _Shape(Struct, frozen=True):
    """How to read the records that have one set of fields."""

    fields: dict[str, str]  # the field that fills each role; "" if none does
    parts: Callable[[Values], tuple[Any, ...]]
    details: Callable[[Values], tuple[Any, ...]]
    programs: list[str]  # every field that names the application
    labels: list[str]
    holding: Callable[[Values], int]

    def first(self, values: Values, role: str) -> str:
        return values[self.fields[role]][0].strip()


class Source:
    def __init__(self, settings: SourceSettings, identity: IdentitySettings, zone: str) -> None:
        self.settings, self.preset, self._zone = settings, settings.resolved_preset(), zone
        self.name, self.index, self.read_only = settings.name, settings.index, settings.read_only
        self.time_field = self.preset.time_field
        self.query = _query(self.preset, settings.filter)
        self.keys = Keys(settings.content) if settings.content else None
        self._extra, self._local = settings.extra, self.preset.local_paths

        self._candidates = candidates = {role: self.preset.fields.get(role, ()) for role in get_args(Role)}
        candidates["time"] += (self.time_field,)
        key = settings.content.key if settings.content else ""
        candidates["key"] = candidates.get(key, (key,) if key else ())
        self._key_is_path = key == "path"  # the cleaned path has the working directory, which the bare field lacks
        self._select = [(field, frozenset(wanted)) for field, wanted in self.preset.select.items() if wanted]
        self._parsers = [(f, [re.compile(p, re.DOTALL) for p in each]) for f, each in self.preset.parse.items() if each]
        self._reasons, interpretations = list(self.preset.exclude), self.preset.interpret.values()
        self._rules = Rules([*(each.when for each in interpretations), *self.preset.exclude.values()])
        self._changes = [{r: PLACEHOLDER.split(value) for r, value in each.set.items()} for each in interpretations]
        self._interpreting = (1 << len(self._changes)) - 1  # the rules' bits that are interpretations
        self._action = action_reader(self.preset)
        self._user = lru_cache(maxsize=65536)(partial(_user, Identity(identity)))
        self._share = lru_cache(maxsize=16384)(Audiences(identity).of)
        self._shape = lru_cache(maxsize=1024)(self._shape_of)

        named = {field for fields in candidates.values() for field in fields}
        named |= {field for field in self._rules.fields if field not in _CLEANED and not candidates.get(field)}
        self._templates = {field: PLACEHOLDER.split(field) for field in named if PLACEHOLDER.search(field)}
        templates = [*self._templates.values(), *(pieces for each in self._changes for pieces in each.values())]
        named |= {*dict(self._select), *settings.extra, *(field for pieces in templates for field in pieces[1::2])}
        named = {field for field in named if not field.startswith(_PARSED)} | set(dict(self._parsers))
        self._picker = Picker(named - set(self._templates), candidates["text"])
        self.fields = self._picker.fields

    def read(self, record: dict[str, Any], where: str, now: int) -> Reading | Unscorable | Noise:
        """Depends on this record alone, and takes any JSON object. `now` is in milliseconds."""
        values = self._picker.pick(record)
        for field, wanted in self._select:
            if wanted.isdisjoint(values.get(field, ())):
                return Noise("other_event")
        shape = self._complete(values)
        return self._read(values, shape, self._action(values[shape.fields["action"]]), where, now, self._interpreting)

    def _read(
        self, values: Values, shape: _Shape, action: str, where: str, now: int, interpreting: int
    ) -> Reading | Unscorable | Noise:
        """`interpreting` is the mask of the interpretations that may still apply."""
        if action == "ignore":
            return Noise("other_action")
        when, account, domain, id, path, url, hash, name, directory, owner, size, host, ip, key = map(
            _first, shape.parts(values)
        )
        user, values[":user"] = self._user(account, domain)
        path, place, folder, name, extension = _locate(path or url, directory, name)
        application, values[":application"] = _application(
            values[shape.fields["user_agent"]], *map(values.get, shape.programs)
        )
        values[":path"], values[":folder"], values[":name"] = (path,), (folder,), (name,)
        values[":extension"], values[":access.action"] = (extension,), (action,)

        if holding := shape.holding(values):
            if applying := holding & interpreting:
                changed = self._interpret(applying, values)
                left = interpreting ^ applying if changed else 0  # the others may have something to say of a new action
                return self._read(values, self._shape(*values), changed or action, where, now, left)
            if excluding := holding >> len(self._changes):
                return Noise(self._reasons[(excluding & -excluding).bit_length() - 1])  # the first

        if (time := parse_time(when)) is None:
            return Unscorable("bad_time" if when else "no_time")
        if time > now + CLOCK_SKEW:
            return Unscorable("future_time")
        if not user or len(user.encode()) > _USER_LIMIT:
            return Unscorable("bad_user" if user else "no_user")
        host = host.strip().lower()
        if self._local and place and not place.startswith("//"):
            place = f"{host}:{place}"
        if not (document := id.strip() or place or hash.strip().lower() or name):
            return Unscorable("no_document")

        day, hour = day_and_hour(time, self._zone)
        extra = tuple((f, v) for f in self._extra for v in values.get(f, ())[:_MOST_EXTRA]) if self._extra else ()
        address, network = parse_address(ip)
        country, device, managed, is_folder = _details(shape.details(values))
        recipient = audience = new_name = ""
        if action == "share":
            recipient, audience = self._share(
                shape.first(values, "recipient"), shape.first(values, "audience"), account, domain
            )
        elif action == "upload":
            recipient = shape.first(values, "recipient")
        elif action == "rename":
            new_name = _locate(shape.first(values, "new_name"), "", "")[3]
        labels = tuple(v.strip() for f in shape.labels for v in values[f][:_MOST_EXTRA] if v) if shape.labels else ()
        access = Access(  # by position, which is six times as fast
            user, time, day, hour, self.name, where, document, name, path, folder, "" if is_folder else extension,
            owner and self._user(owner, "")[0], parse_size(size), action, host, application, network, extra,
            address, country, device, self.preset.managed_devices if managed is None else managed,
            recipient, audience, is_folder, new_name, labels,
        )  # fmt: skip
        text = as_text(values[shape.fields["text"]]) if shape.fields["text"] else None
        return Reading(access, self.keys.key(path if self._key_is_path else key, id) if self.keys else "", text)

    def filled(self, record: dict[str, Any]) -> dict[str, tuple[str, ...]]:
        """What a record holds for each role and each field that this source reads, for diagnosis."""
        values = self._picker.pick(record)
        roles = {role: values[field] for role, field in self._complete(values).fields.items() if field}
        return {field: found for field, found in values.items() if field} | roles

    def account(self, record: dict[str, Any]) -> tuple[str, str]:
        """The field that names a record's user, and the name as it is spelt there. Empty if no one field does."""
        values = self._picker.pick(record)
        field = self._shape(*values).fields["user"]
        return field, values[field][0] if field else ""

    def _complete(self, values: Values) -> _Shape:
        """Adds the parsed fields, and the templates that can be filled."""
        for field, patterns in self._parsers:
            if field in values and (found := next(filter(None, (p.match(values[field][0]) for p in patterns)), None)):
                values |= {_PARSED + name: (value,) for name, value in found.groupdict().items() if value}
        for template, pieces in self._templates.items():
            if pieces[1] in values and (filled := _fill(pieces, values)) is not None:
                values[template] = (filled,)
        values[""] = ("",)  # the field of a role that this record lacks
        return self._shape(*values)

    def _interpret(self, holding: int, values: Values) -> str | None:
        """Applies the interpretations that hold: for each role, the first wins. Returns the action, if they set one."""
        for n, changes in enumerate(self._changes):
            for role, pieces in changes.items() if holding >> n & 1 else ():
                if (filled := _fill(pieces, values)) is not None:
                    values.setdefault(f"={role}", (filled,))
        return values.pop("=action", (None,))[0]

    def _shape_of(self, *present: str) -> _Shape:
        """Records come in few shapes, so this is worked out once for each. What an interpretation set comes first."""
        found = {
            role: [f"={role}"] if f"={role}" in present else [field for field in fields if field in present]
            for role, fields in self._candidates.items()
        }
        fields = {role: next(iter(each), "") for role, each in found.items()}
        keys = {field: field for field in present if not self._candidates.get(field)}
        keys |= {role: field for role, field in fields.items() if field} | {part: f":{part}" for part in _CLEANED}
        parts, details = (itemgetter(*(fields[role] for role in roles)) for roles in (_PARTS, _DETAILS))
        return _Shape(fields, parts, details, found["application"], found["labels"], self._rules.tester(keys))


def _query(preset: Preset, own: str | dict[str, Any] | None) -> dict[str, Any]:
    """Leaves out only what `read` would call noise. Where a field is not searchable, every record passes."""
    filters = [{"query_string": {"query": own}} if isinstance(own, str) else own] if own else []
    for field, wanted in preset.select.items():
        matches = [{"match": {field: {"query": each, "lenient": True, "zero_terms_query": "all"}}} for each in wanted]
        if matches:
            filters.append({"bool": {"should": [*matches, {"bool": {"must_not": {"exists": {"field": field}}}}]}})
    return {"bool": {"filter": filters}} if filters else {"match_all": {}}


def _fill(pieces: list[str], values: Values) -> str | None:
    """A template has a value when all of its fields do. An array, such as a list of folders, is joined by slashes."""
    filled = pieces[0]
    for n in range(1, len(pieces), 2):
        if pieces[n] not in values:
            return None
        filled += "/".join(values[pieces[n]]) + pieces[n + 1]
    return filled[:VALUE_LIMIT]


def _user(identity: Identity, account: str, domain: str) -> tuple[str, tuple[str, ...]]:
    """The user, and each spelling by which a rule may name the account."""
    user, (name, domain) = identity.user(account, domain), split_account(account, domain)
    return user, (account, user, *((f"{domain}\\{name}", f"{name}@{domain}") if name and domain else ()))


@lru_cache(maxsize=16384)
def _locate(spelt: str, working_directory: str, name: str) -> tuple[str, str, str, str, str]:
    """The path, its spelling for comparisons, the folder in that spelling, the name and the extension."""
    path = clean_path(spelt, working_directory)
    place = path.lower() if ignores_case(path) else path
    name = name.strip() or split_path(path)[1]
    return path, place, split_path(place)[0], name, extension_of(name)


@lru_cache(maxsize=4096)
def _application(user_agent: tuple[str, ...], *programs: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """The application, and each name, id or path by which a rule may name it."""
    spelt = [each[0] for each in programs]
    names = [split_path(clean_path(each))[1].lower() for each in spelt] or [user_agent[0] and client_of(user_agent[0])]
    return names[0], (*names, *spelt)


@lru_cache(maxsize=16384)
def _details(values: tuple[tuple[str, ...], ...]) -> tuple[str, str, bool | None, bool]:
    """The country, the device, whether it is managed, and whether the document is a folder."""
    country, device, managed, file_type = (each[0].strip().lower() for each in values)
    return (
        country.upper() if len(country) == 2 and country.isalpha() else "",
        "" if parse_address(device)[0] else device,  # SharePoint calls a device that it does not know by its address
        _TRUTH.get(managed),
        file_type in ("dir", "directory", "folder"),
    )
