"""Turns one record into an access, or says why it is none."""

from functools import lru_cache
from operator import itemgetter
from typing import Any, get_args

from msgspec import Struct

from docportrait.detection.access import Access
from docportrait.detection.calendar import day_and_hour
from docportrait.sources.identity import Identity, IdentitySettings
from docportrait.sources.keys import Keys
from docportrait.sources.paths import clean_path, extension_of, ignores_case, split_path
from docportrait.sources.preset import PLACEHOLDER, Preset, Role
from docportrait.sources.record import VALUE_LIMIT, Picker, Values, as_text
from docportrait.sources.rules import Exclusions, action_reader
from docportrait.sources.settings import SourceSettings
from docportrait.sources.values import network_of, parse_size, parse_time

CLOCK_SKEW = 86_400_000  # milliseconds; a sender in the wrong time zone is less than a day ahead
_USER_LIMIT = 256  # bytes; a user's name is part of ids, which the cluster limits to 512
_MOST_EXTRA = 10  # values of one extra field
_CLEANED = ("user", "application", "path", "folder", "name", "extension")  # rules see these as an access has them
_PARTS = (
    "time", "user", "domain", "id", "path", "url", "hash", "name", "working_directory",
    "owner", "size", "host", "application", "ip", "key",
)  # fmt: skip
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
        named = {field for fields in candidates.values() for field in fields}
        self._templates = {field: PLACEHOLDER.split(field) for field in named if PLACEHOLDER.search(field)}
        self._select = [(field, frozenset(wanted)) for field, wanted in self.preset.select.items() if wanted]
        self._exclusions = Exclusions(self.preset.exclude)
        self._action = action_reader(self.preset)
        self._user = lru_cache(maxsize=65536)(Identity(identity).user)
        self._choose = lru_cache(maxsize=1024)(self._choose_fields)

        named |= {*dict(self._select), *settings.extra, *set(self._exclusions.fields) - {*candidates, *_CLEANED}}
        named |= {field for pieces in self._templates.values() for field in pieces[1::2]}
        self._picker = Picker(named - set(self._templates), candidates["text"])
        self.fields = self._picker.fields

    def read(self, record: dict[str, Any], where: str, now: int) -> Reading | Unscorable | Noise:
        """Depends on this record alone, and takes any JSON object. `now` is in milliseconds."""
        values = self._picker.pick(record)
        for field, wanted in self._select:
            if wanted.isdisjoint(values.get(field, ())):
                return Noise("other_event")
        for template, pieces in self._templates.items():
            if pieces[1] in values:
                _fill(template, pieces, values)
        fields, parts, ruled = self._choose(*values)
        values[""] = ("",)  # the field of a role that this record lacks
        action = self._action(values[fields["action"]])
        if action == "ignore":
            return Noise("other_action")

        when, account, domain, id, path, url, hash, name, directory, owner, size, host, application, ip, key = map(
            _first, parts(values)
        )
        user = self._user(account, domain)
        path, place, folder, last_part = _locate(path or url, directory)
        name = name.strip() or last_part
        extension, application = extension_of(name), _program(application)
        text = as_text(values[fields["text"]]) if fields["text"] else None

        for role in ruled:
            values[role] = values[fields[role]]
        values["user"], values["application"], values["path"] = (account, user), (application,), (path,)
        values["folder"], values["name"], values["extension"] = (folder,), (name,), (extension,)
        if reason := self._exclusions.reason(values):
            return Noise(reason)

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
        access = Access(  # by position, which is six times as fast
            user, time, day, hour, self.name, where, document, name, path, folder, extension,
            owner and self._user(owner, ""), parse_size(size), action, host, application, ip and network_of(ip), extra,
        )  # fmt: skip
        return Reading(access, self.keys.key(path if self._key_is_path else key) if self.keys else "", text)

    def filled(self, record: dict[str, Any]) -> dict[str, tuple[str, ...]]:
        """What a record holds for each role and each field that this source reads, for diagnosis."""
        values = self._picker.pick(record)
        for template, pieces in self._templates.items():
            _fill(template, pieces, values)
        return values | {role: values[field] for role, field in self._choose(*values)[0].items() if field}

    def account(self, record: dict[str, Any]) -> tuple[str, str]:
        """The field that names a record's user, and the name as it is spelt there. Empty if no one field does."""
        values = self._picker.pick(record)
        field = self._choose(*values)[0]["user"]
        return field, values[field][0] if field else ""

    def _choose_fields(self, *present: str) -> tuple[dict[str, str], "itemgetter[tuple[Any, ...]]", list[str]]:
        """The field that fills each role. Records come in few shapes, so this is worked out once for each."""
        fields = {role: next((f for f in each if f in present), "") for role, each in self._candidates.items()}
        ruled = [role for role in self._exclusions.fields if fields.get(role) and role not in _CLEANED]
        return fields, itemgetter(*(fields[role] for role in _PARTS)), ruled


def _query(preset: Preset, own: str | dict[str, Any] | None) -> dict[str, Any]:
    """Leaves out only what `read` would call noise. Where a field is not searchable, every record passes."""
    filters = [{"query_string": {"query": own}} if isinstance(own, str) else own] if own else []
    for field, wanted in preset.select.items():
        matches = [{"match": {field: {"query": each, "lenient": True, "zero_terms_query": "all"}}} for each in wanted]
        if matches:
            filters.append({"bool": {"should": [*matches, {"bool": {"must_not": {"exists": {"field": field}}}}]}})
    return {"bool": {"filter": filters}} if filters else {"match_all": {}}


def _fill(template: str, pieces: list[str], values: Values) -> None:
    """A template has a value when all of its fields do. An array, such as a list of folders, is joined by slashes."""
    if all(field in values for field in pieces[1::2]):
        filled = "".join("/".join(values[piece]) if n % 2 else piece for n, piece in enumerate(pieces))
        values[template] = (filled[:VALUE_LIMIT],)


@lru_cache(maxsize=16384)
def _locate(spelt: str, working_directory: str) -> tuple[str, str, str, str]:
    """The path, its spelling for comparisons, the folder in that spelling, and the name."""
    path = clean_path(spelt, working_directory)
    place = path.lower() if ignores_case(path) else path
    return path, place, split_path(place)[0], split_path(path)[1]


@lru_cache(maxsize=4096)
def _program(executable: str) -> str:
    return split_path(clean_path(executable))[1].lower()
