"""A binding's credentials in Secrets Manager.

The broker's credentials are kept under a version id that derives from the external id, so that whoever comes after a
dead worker can tell whether they were stored. With `secretTransforms` that version is in a second secret, the
originals, which the namespace cannot read; the binding's own secret then holds what is published from it.
"""

import uuid
from collections.abc import Callable

from osb_platform.lifecycle.outcomes import Custody, Kept
from osb_platform.model import jsontext, limits
from osb_platform.model.cache import Cache
from osb_platform.model.resource import Binding
from osb_platform.model.runtime import Runtime
from osb_platform.model.specs import JsonObject
from osb_platform.store.table import UnavailableError
from osb_platform.store.vault import Secret, Vault

_WRITE_TRIES = 4
_WRITE_SECONDS = 15
_CACHED = 256
_CACHED_FOR = 300


class TooLargeError(Exception):
    pass


def _version(external_id: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"osb-platform:credentials/{external_id}"))


def _text(credentials: JsonObject) -> str:
    text = jsontext.dumps(credentials)
    if len(text.encode()) > limits.SECRET:
        raise TooLargeError
    return text


class Credentials:
    def __init__(self, vault: Vault, prefix: str, runtime: Runtime) -> None:
        self._vault = vault
        self._prefix = prefix
        self._runtime = runtime
        self._known: Cache[tuple[str, str], JsonObject] = Cache(_CACHED)

    def _own(self, binding: Binding) -> str:
        return f"{self._prefix}/namespaces/{binding.key.namespace}/bindings/{binding.key.name}/{binding.uid}"

    def _originals(self, binding: Binding) -> str:
        return f"{self._prefix}/originals/{binding.key.namespace}/{binding.key.name}/{binding.uid}"

    def keep(self, binding: Binding, external_id: str, credentials: JsonObject) -> Kept | Custody:
        """Tries again in place, since these may be the only copy that the broker ever gives."""
        try:
            text = _text(credentials)
        except TooLargeError:
            return Custody.TOO_LARGE
        transformed, give_up_at = bool(binding.spec.secret_transforms), self._runtime.now() + _WRITE_SECONDS
        name = self._originals(binding) if transformed else self._own(binding)
        for attempt in range(_WRITE_TRIES):
            try:
                arn = self._vault.put(name, _version(external_id), text)
            except UnavailableError:
                if self._runtime.now() > give_up_at:
                    break
                self._runtime.back_off(attempt + 2)
            else:
                return Kept(original_arn=arn) if transformed else Kept(secret_arn=arn)
        return Custody.WRITE_FAILED

    def recall(self, binding: Binding, external_id: str) -> Kept | None:
        """Both secrets are looked in, because the transforms may have changed since the write."""
        own, originals, version = self._own(binding), self._originals(binding), _version(external_id)
        for name in (own, originals):
            self._vault.revive(name)
        if kept := self._vault.get(originals, version):
            return Kept(original_arn=kept.arn)
        if kept := self._vault.get(own, version):
            if not kept.is_current:
                self._vault.put(own, self._runtime.random_id(), _text(jsontext.loads(kept.value)))
            return Kept(secret_arn=kept.arn)
        return None

    def exists(self, binding: Binding) -> bool:
        return self._vault.get(self._own(binding)) is not None

    def known(self, binding: Binding, external_id: str) -> JsonObject:
        """The credentials of an id, if they were kept. Their absence is not cached: they may come at any moment."""
        key, now = (binding.uid, external_id), self._runtime.now()
        if (cached := self._known.get(key, now)) is not None:
            return cached
        kept = self._find(binding, external_id)[0]
        return self._known.put(key, jsontext.loads(kept.value), now + _CACHED_FOR) if kept else {}

    def _find(self, binding: Binding, external_id: str) -> tuple[Secret | None, bool]:
        """The kept version, and whether it is among the originals."""
        if original := self._vault.get(self._originals(binding), _version(external_id)):
            return original, True
        return self._vault.get(self._own(binding), _version(external_id)), False

    def publish(self, binding: Binding, external_id: str, transform: Callable[[JsonObject], JsonObject]) -> Kept | None:
        """Make the secret the transform of the kept credentials. None if those are gone."""
        kept, is_original = self._find(binding, external_id)
        if kept is None:
            return None
        credentials, own = jsontext.loads(kept.value), self._own(binding)
        text, original_arn = _text(transform(credentials)), kept.arn if is_original else None
        if binding.spec.secret_transforms and not is_original:  # before anything overwrites them
            original_arn = self._vault.put(self._originals(binding), kept.version, _text(credentials))
        secret_arn = self._write_if_changed(own, text, self._vault.get(own))
        self._vault.share(own, binding.spec.readers)
        return Kept(secret_arn=secret_arn, original_arn=original_arn)

    def revoke(self, binding: Binding) -> None:
        """Readers go before anything that can fail, and come only after the transforms that were meant for them."""
        staying = [reader for reader in binding.readers if reader in binding.spec.readers]
        if len(staying) < len(binding.readers) and self.exists(binding):
            self._vault.share(self._own(binding), staying)

    def _write_if_changed(self, name: str, text: str, current: Secret | None) -> str:
        return (
            current.arn if current and current.value == text else self._vault.put(name, self._runtime.random_id(), text)
        )

    def clear(self, binding: Binding) -> None:
        """The secret stays, so that its ARN does."""
        for name in (self._own(binding), self._originals(binding)):
            self._vault.revive(name)  # one that awaits deletion can be neither written nor unshared
            if current := self._vault.get(name):
                self._write_if_changed(name, "{}", current)
        self._vault.share(self._own(binding), ())

    def destroy(self, binding: Binding) -> None:
        self._vault.delete(self._own(binding))
        self._vault.delete(self._originals(binding))
