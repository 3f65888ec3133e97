"""A binding's credentials in Secrets Manager.

The broker's credentials are stored under a version id derived from the external id, so that the next worker can tell
whether a worker that died had stored them. If the binding has transforms, that version is in a second secret, the
originals, which the namespace cannot read. The binding's own secret then holds the transformed credentials.
"""

import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from osb_platform.lifecycle.outcomes import Intact, NoSecret, Overwritten, Published, ReadersSet
from osb_platform.lifecycle.secrets.secret import (
    is_published,
    prefix_of,
    readable_prefix,
    reads_may_lag,
    transforms_digest,
    version_prefix,
)
from osb_platform.model import limits
from osb_platform.model.names import EXTRAS_KEY
from osb_platform.model.operation import Addressed
from osb_platform.model.resource import Binding
from osb_platform.model.specs import JsonObject
from osb_platform.protocol.exchanges import NotStored, Stored
from osb_platform.store.binding_secret import BindingSecret, ForeignSecretError, StableSecret
from osb_platform.store.table import UnavailableError
from osb_platform.store.vault import PolicyResult, Secret, Vault, VersionTakenError
from osb_platform.support import evident_secrets, jsontext, secret_paths
from osb_platform.support.cache import Cache
from osb_platform.support.runtime import Runtime

Transform = Callable[[JsonObject], JsonObject]

_PASSWORD_KEY = re.compile(r"(?i)(password|passwd|pwd|secret|token|(api|private|secret_?access)_?key)$")
_POLICY_ARN = re.compile(r"arn:[a-z-]+:iam::[0-9]{12}:policy/")
_CACHED = 256
_CACHED_FOR = 300


class TooLargeError(Exception):
    pass


def version_of(external_id: str) -> str:
    """Return the id of the secret version that holds the broker's credentials for this external id."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"osb-platform:credentials/{external_id}"))


def _text(credentials: JsonObject) -> str:
    text = jsontext.dumps(credentials)
    if len(text.encode()) > limits.SECRET:
        raise TooLargeError
    return text


def _repeats(new: JsonObject, old: JsonObject) -> bool:
    """Whether a successor has its predecessor's credentials, or a new user name with the same passwords."""

    def passwords(credentials: JsonObject) -> set[str]:
        fields = (field for _, node in jsontext.walk(credentials) if isinstance(node, dict) for field in node.items())
        return {value for key, value in fields if value and isinstance(value, str) and _PASSWORD_KEY.search(key)}

    # Credentials that name an IAM policy and hold no secret give no access by themselves, so they need not change.
    names_policy = any(isinstance(value, str) and _POLICY_ARN.match(value) for value in new.values())
    if names_policy and not passwords(new) and not evident_secrets.find(new):
        return False
    return bool(new) and (new == old or set() < passwords(new) <= passwords(old))


class Credentials:
    def __init__(self, vault: Vault, prefix: str, runtime: Runtime) -> None:
        self._vault = vault
        self._prefix = prefix
        self._runtime = runtime
        self._known: Cache[tuple[str, str], JsonObject] = Cache(_CACHED)

    def _own(self, binding: Binding) -> BindingSecret:
        kind = StableSecret if binding.spec.stable_secret_name else BindingSecret
        return kind(self._vault, binding.secret_name(self._prefix), binding, binding.secret.arn)

    def _originals(self, binding: Binding) -> BindingSecret:
        name = secret_paths.original_secret(self._prefix, binding.key.namespace, binding.key.name, binding.uid)
        return BindingSecret(self._vault, name, binding, binding.secret.original_arn)

    def require_name(self, binding: Binding) -> None:
        self._own(binding).require_name()

    def store(self, binding: Binding, external_id: str, credentials: JsonObject, until: float) -> Stored | NotStored:
        """Store credentials, retrying for as long as the invocation allows. The broker may never return them again."""
        try:
            text = _text(credentials)
        except TooLargeError:
            return NotStored.TOO_LARGE
        transformed, version = binding.spec.reshapes, version_of(external_id)
        secret, attempt = self._originals(binding) if transformed else self._own(binding), 1
        while True:
            try:
                arn = secret.put(version, text)
                break
            except UnavailableError as error:
                if isinstance(error, VersionTakenError | ForeignSecretError) or self._runtime.now() > until:
                    return NotStored.WRITE_FAILED
                self._runtime.back_off(attempt := attempt + 1)
        self._known.put((binding.uid, external_id), credentials, self._runtime.now() + _CACHED_FOR)
        where = Stored(original_arn=arn) if transformed else Stored(secret_arn=arn, secret_version=version)
        return self._described(where, binding, external_id, credentials)

    def _described(self, where: Stored, binding: Binding, external_id: str, credentials: JsonObject) -> Stored:
        replaced: JsonObject = {}
        if binding.current and binding.current.address.id != external_id:
            with suppress(UnavailableError):
                replaced = self.known(binding, binding.current.address.id)
        # After an update of user-provided credentials, a new host with the old password is what the user asked for.
        op, old = binding.operation, binding.current
        updated = isinstance(op, Addressed) and old is not None and op.address.revision != old.address.revision
        repeated = not updated and _repeats(credentials, replaced)
        return replace(where, empty=not credentials, repeated=repeated, has_extras=EXTRAS_KEY in credentials)

    def recall(self, binding: Binding, external_id: str) -> Stored | None:
        """Look for credentials that were already stored.

        Both secrets are searched, because the transforms may have changed since the write.
        """
        stored, is_original = self._find(binding, external_id)
        if stored is None:
            return None
        credentials, where = jsontext.loads(stored.value), Stored(original_arn=stored.arn)
        if not is_original:  # a stale read may report it as the current version when it no longer is
            stored = self._write(self._own(binding), _text(credentials))
            where = Stored(secret_arn=stored.arn, secret_version=stored.version)
        return self._described(where, binding, external_id, credentials)

    def known(self, binding: Binding, external_id: str) -> JsonObject:
        """Return the credentials of an external id, or an empty object if they were not stored."""
        return self.read(binding, external_id, restore=True) or {}

    def read(self, binding: Binding, external_id: str, *, restore: bool) -> JsonObject | None:
        """Read stored credentials, or return None. A None is not cached, because they may be stored at any moment.

        Only the worker that holds the binding's lease may pass `restore`. Any other caller could undo the deletion of
        the binding's secret.
        """
        key, now = (binding.uid, external_id), self._runtime.now()
        if (cached := self._known.get(key, now)) is not None:
            return cached
        stored = self._find(binding, external_id, restore=restore)[0]
        return self._known.put(key, jsontext.loads(stored.value), now + _CACHED_FOR) if stored else None

    def _find(self, binding: Binding, external_id: str, *, restore: bool = True) -> tuple[Secret | None, bool]:
        """Return the stored version, and whether it is in the secret that holds the originals."""
        if original := self._originals(binding).get(version_of(external_id), restore=restore):
            return original, True
        return self._own(binding).get(version_of(external_id), restore=restore), False

    def publish(self, binding: Binding, external_id: str, transform: Transform) -> Published | NoSecret:
        """Transform the stored credentials, and write the result to the binding's secret."""
        stored, is_original = self._find(binding, external_id)
        if stored is None:
            return NoSecret()
        credentials = jsontext.loads(stored.value)
        text, original_arn = _text(transform(credentials)), stored.arn if is_original else None
        if binding.spec.reshapes and not is_original:  # save the originals before anything overwrites them
            original_arn = self._originals(binding).put(stored.version, _text(credentials))
        if prefix := version_prefix(binding):
            own = self._write_filtered(binding, text, prefix)
        else:
            own = self._write_if_changed(binding, self._own(binding), text)
        return Published(
            secret_arn=own.arn,
            secret_version=own.version,
            original_arn=original_arn,
            transforms_digest=transforms_digest(binding.spec),
        )

    def audit(self, binding: Binding, external_id: str, transform: Transform | None) -> Intact | Overwritten | NoSecret:
        """Check whether the secrets are as the platform left them.

        Reading them cancels any scheduled deletion. Without `transform`, only the version id shows whether the content
        changed.
        """
        try:
            own = self._own(binding).get()
        except ForeignSecretError:
            own = None
        lost = bool(binding.secret.original_arn) and self._originals(binding).get() is None
        if own:
            self._own(binding).fix_tags()
        if binding.secret.original_arn and not lost:
            self._originals(binding).fix_tags()
        if not is_published(binding):
            return Intact(binding.secret.version, binding.readers.refused)
        if own is None:
            return NoSecret()
        if own.version != binding.secret.version:
            if (stored := self._find(binding, external_id)[0]) is None:
                return NoSecret()
            if own.value != _text(transform(jsontext.loads(stored.value))) if transform else binding.secret.version:
                return Overwritten()
        # A policy does not apply to a role that was deleted and created again, so the policy is written again.
        has_policy = bool(binding.readers.admitted or readable_prefix(binding)) and not binding.readers.uncertain
        result = self.set_readers(binding, binding.readers.admitted) if has_policy else None
        return Intact(own.version, result.refused if isinstance(result, ReadersSet) else binding.readers.refused, lost)

    def is_outdated(self, binding: Binding, external_id: str, transform: Transform) -> bool:
        """Whether publishing again would change the secret."""
        own, stored = self._own(binding).get(), self._find(binding, external_id)[0]
        return own is not None and stored is not None and own.value != _text(transform(jsontext.loads(stored.value)))

    def set_readers(self, binding: Binding, readers: tuple[str, ...]) -> ReadersSet | NoSecret:
        """Write the secret's resource policy.

        Secrets Manager refuses the whole policy if one principal does not exist, so the valid principals are found by
        trial.
        """
        prefix = readable_prefix(binding)
        admit = partial(self._own(binding).set_readers, version_prefix=prefix)
        result = admit(readers)
        if result is PolicyResult.NO_SECRET and (binding.readers.admitted or prefix):
            return NoSecret()
        if result is not PolicyResult.REFUSED:
            return ReadersSet(readers, ())
        admitted = [reader for reader in readers if reader not in binding.readers.refused]
        if len(admitted) == len(readers) or admit(admitted) is not PolicyResult.DONE:
            admitted = []
        for reader in readers:
            if reader not in admitted:
                result = admit([*admitted, reader])
                # A new secret is visible only intermittently, which says nothing about the reader.
                if result is PolicyResult.NO_SECRET:
                    return NoSecret()
                admitted += [reader] if result is PolicyResult.DONE else []
        if not admitted and admit(()) is PolicyResult.NO_SECRET:
            return NoSecret()
        return ReadersSet(readers, tuple(reader for reader in readers if reader not in admitted))

    def _write(self, secret: BindingSecret, text: str, prefix: str = "") -> Secret:
        version = prefix + self._runtime.random_id()
        return Secret(arn=secret.put(version, text), version=version, value=text)

    def _write_filtered(self, binding: Binding, text: str, prefix: str) -> Secret:
        """Write a value from which keys were removed, and leave no other value under AWSPREVIOUS.

        An earlier write that was never answered may have stored those keys, so the record cannot say what the secret
        holds. The value is therefore written twice, unless this call creates the secret.
        """
        own, version = self._own(binding), prefix + self._runtime.random_id()
        if binding.secret.arn is None:
            with suppress(UnavailableError):
                return Secret(arn=own.create(version, text), version=version, value=text)
        self._write(own, text, prefix)
        return self._write(own, text, prefix)

    def _write_if_changed(self, binding: Binding, secret: BindingSecret, text: str, prefix: str = "") -> Secret:
        """Write the secret unless it already has this content. A read that may be stale is not trusted to show that."""
        current = None if reads_may_lag(binding, self._runtime.now()) else secret.get()
        if current and current.value == text and prefix_of(current.version) == prefix:
            return current
        return self._write(secret, text, prefix)

    def clear(self, binding: Binding) -> None:
        """Empty the secret. The secret is not deleted, so it keeps its ARN."""
        own = self._own(binding) if self._may_have_own(binding) else None
        prefix = readable_prefix(binding)
        for secret, arn in ((own, binding.secret.arn), (self._originals(binding), binding.secret.original_arn)):
            if secret and (arn or secret.get()):
                self._write_if_changed(binding, secret, "{}", prefix)
        if own and own.set_readers((), prefix) is PolicyResult.NO_SECRET and binding.readers.admitted:
            raise UnavailableError("Secrets Manager does not show the secret yet")

    def destroy(self, binding: Binding) -> None:
        if self._may_have_own(binding):
            self._own(binding).delete()
        self._originals(binding).delete()

    def _may_have_own(self, binding: Binding) -> bool:
        """Whether the binding may have its own secret.

        Soon after a write, a read may still show an earlier binding's.
        """
        if reads_may_lag(binding, self._runtime.now()):
            self.require_name(binding)
            return True
        return not self._own(binding).is_anothers()
