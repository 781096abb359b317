"""One config's cluster, cache, sources and stores, each opened when first used."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path

import orjson
from pydantic import BaseModel
from xxhash import xxh3_64_hexdigest

from docportrait.cache.broker import Broker
from docportrait.cache.client import Cache
from docportrait.cluster.client import Cluster, connect
from docportrait.config import Config
from docportrait.detection.access import Access
from docportrait.detection.calendar import day_and_hour, start_of
from docportrait.errors import InputError
from docportrait.pipeline.enrichment.texts import Texts
from docportrait.pipeline.store.actions import now
from docportrait.pipeline.store.model_store import ClusterModelStore
from docportrait.pipeline.store.models import Models
from docportrait.pipeline.store.pseudonyms import Pseudonyms
from docportrait.pipeline.store.state import FRESH_SECONDS, State, StateStore
from docportrait.sources.identity import Identity
from docportrait.sources.pseudonym_key import ALIAS, PseudonymKey
from docportrait.sources.source import Source
from docportrait.text.unicode import valid_unicode

HORIZON_DAYS = 90  # how far back `run` looks for pending records, and `backfill` by default
_OF_THE_MACHINE = {"cluster", "redis", "service", "kibana", "notify", "retention"}  # no result depends on these


class Deployment:
    def __init__(self, config: Config, loaded: int | None = None) -> None:
        """`loaded` is the time at which the config was read."""
        self.config, self.loaded = config, loaded or now()
        self.sources = {s.name: Source(s, config.identity, config.zone) for s in config.sources}
        self.key = PseudonymKey(config.privacy.pseudonym_key) if config.privacy.pseudonym_key else None
        self.cache = Cache(config.redis, config.name)
        self.broker = Broker(self.cache)
        self.shared_seconds = 0.0  # spent on tasks that the workers shared, and that more workers would shorten

    @cached_property
    def cluster(self) -> Cluster:
        return connect(self.config.cluster, self.config.name)

    @cached_property
    def state(self) -> StateStore:
        return StateStore(self.cluster, self.index("state"))

    @cached_property
    def model_store(self) -> ClusterModelStore:
        return ClusterModelStore(self.cluster, self.cache, self.config.name, self.state.installation)

    @cached_property
    def models(self) -> Models:
        return Models(self.cluster, self.model_store, self.index("models"))

    @cached_property
    def contents(self) -> dict[str, Texts]:
        return {name: Texts(source, self.cluster.search) for name, source in self.sources.items()}

    @cached_property
    def digest(self) -> str:
        """The same for all processes that would give the same results."""
        tables = {key: value for key, value in self.config if key not in (*_OF_THE_MACHINE, "sources")}
        return _digest(version("docportrait"), tables, self._preset_digests, self.key and self.key.fingerprint)

    def preset_digest(self, source: Source) -> str:
        """Changes when the config reads a source differently, so that yesterday's noise may be today's access."""
        return self._preset_digests[source.name]

    @cached_property
    def _preset_digests(self) -> dict[str, str]:
        """The path of a preset's file may differ between machines."""
        return {
            name: _digest(dict(source.settings) | {"preset": source.preset}, self.config.identity)
            for name, source in self.sources.items()
        }

    def person(self, name: str) -> str:
        """The user whom an analyst means. With pseudonyms, taking a real name would be an unaudited `reveal`."""
        if self.pseudonymous and not ALIAS.fullmatch(name.strip().lower()):
            raise InputError(
                "This deployment uses pseudonyms, so give a whole alias, as `docportrait alerts` shows it. "
                "Whoever may run `docportrait reveal` can look up a person's alias."
            )
        return self.stored_name(name)

    def stored_name(self, name: str) -> str:
        """The user whom an account or an alias means. Only for commands that may link the two."""
        return self.alias_of(Identity(self.config.identity).user(valid_unicode(name)))

    def alias_of(self, user: str) -> str:
        """The user as they are, without pseudonyms or if that is an alias already."""
        if ALIAS.fullmatch(user) or not (pseudonyms := self.pseudonyms):
            return user
        return pseudonyms.key.alias("user", user)

    @property
    def pseudonymous(self) -> bool:
        """The stored state decides, since an analyst's config has no key. Raises if this config has the wrong one."""
        if (state := self.state.find(FRESH_SECONDS)) is None:
            return bool(self.key)
        if self.key:
            self.require_key(state)
        return bool(state.key_fingerprint)

    @property
    def pseudonyms(self) -> Pseudonyms | None:
        """For all that reads real names and stores something. Raises if that needs a key which this config lacks."""
        if self.pseudonymous and not self.key:
            self.require_key(self.state.get())
        return self._pseudonyms

    @cached_property
    def _pseudonyms(self) -> Pseudonyms | None:
        if not self.key:
            return None
        identity, keep = Identity(self.config.identity), self.config.privacy.keep_words
        return Pseudonyms(self.cluster, self.index("pseudonyms"), self.state, self.key, identity, keep)

    def require_key(self, state: State) -> None:
        """Raises unless this config has the key that the data was stored with, or neither has one."""
        if state.key_fingerprint == (self.key.fingerprint if self.key else ""):
            return
        if not self.key:
            cause = "This deployment uses pseudonyms, and this needs its privacy.pseudonym_key. Add it. To do without"
        elif state.key_fingerprint:
            cause = "privacy.pseudonym_key is not this deployment's key. Put the old one back. To change it"
        else:
            cause = "This deployment holds real names, which privacy.pseudonym_key would not hide. To use pseudonyms"
        raise InputError(
            f"{cause}, run `docportrait uninstall` with the old config, and then `install` and `backfill` with the "
            "new one. That deletes all alerts and verdicts."
        )

    def masked(self, accesses: list[Access]) -> list[Access]:
        """As they may be stored."""
        if not (accesses and (pseudonyms := self.pseudonyms)):
            return accesses
        with pseudonyms.masking(active={access.user for access in accesses}) as masker:
            return masker.accesses(accesses)

    def forgotten(self, state: State) -> Callable[[str, int], bool]:
        """Tells by a user's real name and a time whether that access stays erased."""
        if not state.forgotten:
            return lambda *_: False
        stored = cache(partial(self.key.alias, "user")) if self.key else str
        return lambda user, when: state.is_forgotten(stored(user), when)

    def encrypted(self, text: str) -> str:
        """For a real name that must be stored. Without a key it stays as it is."""
        return self.key.encrypt(text) if self.key else text

    def decrypted(self, token: str) -> str:
        return self.key.decrypt(token) if self.key else token

    def index(self, suffix: str) -> str:
        return f"{self.config.name}-{suffix}"

    def day_of(self, millis: int) -> int:
        return day_and_hour(millis, self.config.zone)[0]

    def start_of(self, day: int) -> int:
        return start_of(day, self.config.zone)

    def today(self) -> int:
        return self.day_of(now())

    def first_live_day(self) -> int:
        """Today, or yesterday for as long as its last records are still expected."""
        return self.day_of(now() - int(self.config.service.refit_after_minutes * 60_000))

    def require_installed(self) -> None:
        if not self.cluster.marks([self.index("models")]):
            raise InputError(f"The cluster has no index {self.index('models')}. Run `docportrait install` first.")


def _digest(*values: object) -> str:
    return xxh3_64_hexdigest(orjson.dumps(values, default=_plain, option=orjson.OPT_NON_STR_KEYS))


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.name if isinstance(value, Path) else str(value)
