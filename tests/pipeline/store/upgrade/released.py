"""The deployment that release 0.1.0 wrote (see make_fixture.py), under a name of the test's own."""

from base64 import b64decode, b64encode
from pathlib import Path

import orjson
import zstandard
from xxhash import xxh3_128_hexdigest

from tests.support.deployments import Stack, url_of

_RAW = zstandard.decompress(Path(__file__).with_name("release-0.1.0.json.zst").read_bytes())
_NAME = orjson.loads(_RAW)["name"]
PEOPLE = orjson.loads(_RAW)["people"]


def dump(name):
    """The name is also inside the packed data and the ids of the sidecar index, so it must be as long as the old."""
    assert len(name) == len(_NAME)
    found = orjson.loads(_RAW.replace(_NAME.encode(), name.encode()))
    for _, _, document in found["indices"][f"{name}-evidence"]["documents"]:
        data = b64decode(document["data"])
        plain = (zstandard.decompress(data[2:]) if data[1] else data[2:]).replace(_NAME.encode(), name.encode())
        document["data"] = b64encode(data[:2] + (zstandard.compress(plain) if data[1] else plain)).decode()
    ids = {
        _sidecar_id(_NAME, key): _sidecar_id(name, key)
        for key, _, _ in found["indices"][f"{name}.archive"]["documents"]
    }
    for document in found["indices"][f"{name}-scores"]["documents"]:
        document[0] = ids[document[0]]
    return found


def restore(folder, cluster, name, redis_url, *, only_records=False):
    stack, found = Stack(folder, cluster, name, redis_url), dump(name)
    config = found["config"].replace("CLUSTER_URL", url_of(cluster.settings)).replace("REDIS_URL", redis_url)
    stack.path.write_text(config)
    for index, about in found["indices"].items():
        if only_records and index.startswith(f"{name}-"):
            continue
        stack.create(index, about["mappings"])
        actions = []
        for key, version, document in about["documents"]:
            target = {"_index": index, "_id": key, "version": version, "version_type": "external"}
            actions.append(
                ({"index": target}, {k: v for k, v in document.items() if not only_records or k != "docportrait"})
            )
        cluster.write(actions, ignore=(), refresh=True)
    stack.later = found["later"]
    return stack.reloaded()


def _sidecar_id(name, key):
    return xxh3_128_hexdigest(f"{name}.archive\0{name}.archive/{key}".encode())
