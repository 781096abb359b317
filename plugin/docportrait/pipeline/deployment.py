"""One config's cluster, cache, sources and models, each opened when first used."""

from functools import cached_property

from xxhash import xxh3_64_hexdigest

from docportrait.cache.broker import Broker
from docportrait.cache.client import Cache
from docportrait.cluster.client import Cluster, connect
from docportrait.cluster.install import require_source
from docportrait.config import Config
from docportrait.detection.calendar import day_and_hour, start_of
from docportrait.errors import InputError
from docportrait.pipeline.store.actions import now
from docportrait.pipeline.store.models import Models
from docportrait.pipeline.store.shelf import ClusterShelf
from docportrait.sources.content import Content
from docportrait.sources.identity import Identity
from docportrait.sources.source import Source


class Deployment:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.sources = {s.name: Source(s, config.identity, config.zone) for s in config.sources}
        self.cache = Cache(config.redis, config.name)
        self.broker = Broker(self.cache)
        self.spread_seconds = 0.0  # spent in jobs that the workers shared, and that more workers would shorten

    @cached_property
    def cluster(self) -> Cluster:
        return connect(self.config.cluster, self.config.name)

    @cached_property
    def shelf(self) -> ClusterShelf:
        return ClusterShelf(self.cluster, self.cache, self.index("models"), self.index("terms"))

    @cached_property
    def models(self) -> Models:
        return Models(self.cluster, self.shelf, self.index("models"))

    @cached_property
    def contents(self) -> dict[str, Content]:
        return {name: Content(source, self.cluster.search) for name, source in self.sources.items()}

    def person(self, name: str) -> str:
        """The user whom a typed name means."""
        return Identity(self.config.identity).user(name.encode(errors="replace").decode())

    def index(self, suffix: str) -> str:
        return f"{self.config.name}-{suffix}"

    def reading_rules(self, source: Source) -> str:
        """Changes when the config reads a source differently, so that yesterday's noise may be today's access."""
        return xxh3_64_hexdigest(f"{source.settings!r}{source.preset!r}".encode())

    def day_of(self, millis: int) -> int:
        return day_and_hour(millis, self.config.zone)[0]

    def start_of(self, day: int) -> int:
        return start_of(day, self.config.zone)

    def today(self) -> int:
        return self.day_of(now())

    def require_installed(self) -> None:
        if not self.cluster.marks([self.index("models")]):
            raise InputError(f"The cluster has no index {self.index('models')}. Run `docportrait install` first.")

    def require_ready(self) -> None:
        """Raises, with the fix, if no record could be scored."""
        self.require_installed()
        self.cache.ping()
        for source in self.sources.values():
            require_source(self.cluster, source.index)
