"""The Celery app: `celery -A docportrait_workers worker` or `beat`. DOCPORTRAIT_CONFIG names the config."""

from docportrait import process

process.tune()

from docportrait_workers import lifecycle, tasks  # noqa: E402
from docportrait_workers.application import app  # noqa: E402

__all__ = ["app", "lifecycle", "tasks"]
