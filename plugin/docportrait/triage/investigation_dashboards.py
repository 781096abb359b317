"""The Activity and Document dashboards, which do in a browser what `activity` and `readers` do in a terminal."""

from docportrait.triage.panels import Chart, Dashboard, Metric, Note, Search, Split, View

_TIME, _USER, _SCORE, _ACTION, _PATH, _ID, _SIZE = (
    f"docportrait.{field}" for field in ("time", "user", "score", "action", "path", "document_id", "size")
)
_ACCESSES = Metric("Accesses", "cardinality", "docportrait.access_hash")  # an event delivered twice counts once
_FILES = Metric("Files", "cardinality", "docportrait.document_hash")
_TOP, _LAST = Metric("Top score", "max", _SCORE), Metric("Last access", "max", _TIME)
_AMOUNTS = (_ACCESSES, _FILES, Metric("Bytes, with duplicates", "sum", _SIZE), _TOP)
_HAS_RESULT = f"_exists_:{_ID}"

_WHO = Note(
    "activity-note",
    "Whose activity this is",
    f"Add a filter on `{_USER}`, or come from an alert's **Dashboard** link, whose filter is pinned. "
    "Without one, these panels mix everybody. Records that have no score yet are missing.",
)
_WHICH = Note(
    "document-note",
    "Which document this is",
    f"Add a filter on `{_ID}`, `{_PATH}` or `docportrait.folder`, or choose a row under Documents. "
    "Without one, these panels mix all documents. Records that have no score yet are missing.",
)


def investigations(sources: tuple[str, ...]) -> list[Dashboard]:
    """Defines the two dashboards.

    Every result has the same fields, its time included, so one data view covers all sources.
    """
    view = View("results", "scores", _TIME, sources)

    def table(key: str, title: str, metrics: tuple[Metric, ...], *splits: Split) -> Chart:
        return Chart(key, title, "table", view, metrics, splits, _HAS_RESULT)

    daily = Chart("accesses-by-day", "Accesses by day", "line", view, (_ACCESSES, _FILES), (), _HAS_RESULT, "Count")
    actions = table("actions", "By action", _AMOUNTS, Split("Action", _ACTION, 20))
    folders = table("folders", "By folder", _AMOUNTS, Split("Folder", "docportrait.folder", 100))
    recipients = table("recipients", "By recipient", _AMOUNTS, Split("Recipient", "docportrait.recipient", 100))
    columns = (_USER, _ACTION, _PATH, "docportrait.document", _SIZE, "docportrait.recipient", _SCORE, _ID)
    listed = Search("activity-list", "A person's activity", view, _HAS_RESULT, columns, _TIME)
    activity = Dashboard(
        "activity",
        "Activity",
        "All that one person did.",
        30,
        ((4, (_WHO,)), (14, (daily, actions)), (16, (folders, recipients)), (20, (listed,))),
    )

    ranking = (Metric("Mean score", "avg", _SCORE), _TOP, _ACCESSES, _FILES, _LAST)
    readers = table("readers", "Readers, the least expected first", ranking, Split("User", _USER, 100))
    named = (Split("Document id", _ID, 50), Split("Name", "docportrait.document", 1))
    documents = table("documents", "Documents", (_TOP, Metric("Readers", "cardinality", _USER), _LAST), *named)
    reads = Search("document-accesses", "A document's readers", view, _HAS_RESULT, columns, _SCORE, 90)
    document = Dashboard(
        "document",
        "Document",
        "Who touched a document or a folder.",
        90,
        ((4, (_WHICH,)), (16, (readers, documents)), (14, (daily, actions)), (20, (reads,))),
    )
    return [activity, document]
