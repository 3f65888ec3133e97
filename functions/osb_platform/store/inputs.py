"""The secrets that users provide: broker authentication, client certificates and secret parameters."""

from dataclasses import field

from osb_platform.model import limits
from osb_platform.model.specs import JsonObject
from osb_platform.store.vault import Vault
from osb_platform.support import jsontext, secret_paths
from osb_platform.support.cache import Cache
from osb_platform.support.frozen import Frozen
from osb_platform.support.runtime import Runtime

_FRESH_FOR = 300
_CACHED = 2048


class InputError(Exception):
    """The secret is missing or unreadable. The message names the secret, and never quotes its value."""


class VersionGoneError(InputError):
    """The secret no longer has the version, or was deleted and created again."""


class Values(Frozen):
    version: str
    values: JsonObject = field(repr=False)


class Inputs:
    def __init__(self, vault: Vault, prefix: str, runtime: Runtime) -> None:
        self._vault = vault
        self._prefix = prefix
        self._runtime = runtime
        self._cache: Cache[tuple[str, str | None], Values] = Cache(_CACHED)

    def path(self, namespace: str, name: str) -> str:
        return secret_paths.input_secret(self._prefix, namespace, name)

    def read(self, namespace: str, name: str, version: str | None = None, *, fresh: bool = False) -> Values:
        """Read a secret. A missing secret is never cached, so work that waits for it continues as soon as it exists."""
        path, now = self.path(namespace, name), self._runtime.now()
        if not fresh and (cached := self._cache.get((path, version), now)):
            return cached
        self._cache.forget((path, version))
        secret = self._vault.get(path, version)
        if secret is None and version and (other := self._vault.get(path)) and other.version != version:
            raise VersionGoneError(f"the secret {path} no longer has the version that was sent")
        if secret is None:
            raise InputError(f"the secret {path} does not exist")
        try:
            values = jsontext.loads(secret.value)
        except jsontext.UnreadableError as error:
            raise InputError(f"the secret {path} is not JSON: {error}") from None
        if not (isinstance(values, dict) and jsontext.is_storable(values, limits.SECRET)):
            raise InputError(f"the secret {path} must hold a JSON object, in Unicode and at most 64 levels deep")
        found = Values(secret.version, values)
        self._cache.put((path, secret.version), found, now + _FRESH_FOR)
        return self._cache.put((path, version), found, now + _FRESH_FOR)
