"""Logging: plain lines on a terminal, ECS JSON anywhere else."""

import logging
import sys

import ecs_logging


def configure(level: int) -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(plain if sys.stderr.isatty() else ecs_logging.StdlibFormatter(exclude_fields=["log.original"]))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("docportrait").setLevel(level)
