"""The access fields that every result carries, so that one query works across all sources."""

from operator import attrgetter

from xxhash import xxh3_64_intdigest

from docportrait.cluster.client import Json
from docportrait.detection.access import Access

_DETAILS = ("host", "application", "address", "country", "device", "managed", "new_name", "labels")
_details = attrgetter(*_DETAILS)


def document_id(document: str) -> str:
    """Returns a document's id. Its prefix keeps a spreadsheet from reading it as a number."""
    return f"doc-{xxh3_64_intdigest(document.encode()):016x}"


def access_hash(access: Access) -> int:
    """Returns a hash that is the same for every delivery of one event."""
    a = access
    event = (
        f"{a.user}\0{a.time}\0{a.document}\0{a.action}\0{a.host}\0{a.application}\0{a.network}\0{a.country}\0"
        f"{a.managed}\0{a.recipient}\0{a.audience}\0{a.new_name}"
    )
    return _number(event)


def access_fields(access: Access) -> Json:
    """Returns the fields that are searched or summed. Each one slows down the writing of every result."""
    fields: Json = {
        "user": access.user,
        "time": access.time,
        "action": access.action,
        "document": access.name or access.document,
        "document_id": document_id(access.document),
        # The cluster counts different numbers much faster than different keywords.
        "document_hash": _number(access.document),
        "access_hash": access_hash(access),
    }
    if access.path:
        fields["path"], fields["folder"] = access.path, access.folder or None
    if access.size >= 0:
        fields["size"] = access.size
    if access.recipient or access.audience:
        fields["recipient"], fields["audience"] = access.recipient or None, access.audience or None
    return fields


def detail_fields(access: Access) -> Json:
    """Returns the fields that only sidecar results store. For a result in place, they are read from its record."""
    return {field: value for field, value in zip(_DETAILS, _details(access), strict=True) if value or value is False}


def _number(text: str) -> int:
    """Hashes to 53 bits, which JavaScript and the cluster's aggregations keep exactly."""
    return xxh3_64_intdigest(text.encode()) >> 11
