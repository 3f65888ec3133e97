"""One secret of a binding: its tags, and the checks that are needed when another secret may have the same name."""

from collections.abc import Sequence
from enum import Enum, auto

from osb_platform.model.resource import Binding
from osb_platform.store.table import UnavailableError
from osb_platform.store.vault import PolicyResult, Secret, Vault

_UID = "osb:uid"


class NameTakenError(UnavailableError):
    def __init__(self, name: str) -> None:
        super().__init__(f"an earlier binding's secret still has the name {name}; this one waits until that is deleted")


class ForeignSecretError(UnavailableError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the secret {name} was not created by the platform, which leaves it untouched; "
            "delete that secret and retry, or bind under another name or without stableSecretName"
        )


class _Holder(Enum):
    """Who owns the secret that has a stable name."""

    NOBODY = auto()
    THIS_BINDING = auto()
    ANOTHER_BINDING = auto()
    SOMEONE_ELSE = auto()


class BindingSecret:
    def __init__(self, vault: Vault, name: str, binding: Binding, recorded_arn: str | None) -> None:
        self._vault = vault
        self._name = name
        self._recorded_arn = recorded_arn
        instance = binding.instance_key
        self._tags = {
            "osb:namespace": binding.key.namespace,
            "osb:instance": f"{instance.namespace}/{instance.name}" if binding.is_guest else instance.name,
            "osb:binding": binding.key.name,
            _UID: binding.uid,
        }

    def get(self, version: str | None = None, *, restore: bool = True) -> Secret | None:
        """Read the secret. With `restore`, a scheduled deletion of the secret is cancelled."""
        return self._vault.get(self._name, version, restore=restore)

    def put(self, version: str, value: str) -> str:
        return self._vault.put(self._name, version, value, self._tags, likely_new=self._recorded_arn is None)

    def create(self, version: str, value: str) -> str:
        """Raises `UnavailableError` if any secret has the name."""
        return self._vault.create(self._name, version, value, self._tags)

    def set_readers(self, readers: Sequence[str], version_prefix: str) -> PolicyResult:
        return self._vault.set_readers(self._name, readers, version_prefix)

    def delete(self) -> None:
        self._vault.delete(self._name)

    def fix_tags(self) -> None:
        """Restore the platform's tags on the secret. Tags that others added are kept."""
        found = self._vault.tags(self._name)
        if found is not None and not self._tags.items() <= found.items():
            self._vault.tag(self._name, self._tags)

    def is_anothers(self) -> bool:
        return False

    def require_name(self) -> None:
        """Raises if another secret has the name."""


class StableSecret(BindingSecret):
    """A secret whose name an earlier binding or a person may have used. It is changed only if it is seen to be ours.

    Secrets Manager deletes in the background. Until the deletion finishes, a read or a write under the name could
    restore the earlier binding's secret, with its credentials and its readers. A person's secret has its own policy and
    key.
    """

    def is_anothers(self) -> bool:
        return self._holder() in (_Holder.ANOTHER_BINDING, _Holder.SOMEONE_ELSE)

    def require_name(self) -> None:
        self._exists()

    def _holder(self) -> _Holder:
        """Find out who owns the secret.

        One that lost its tags is still ours if it has the ARN that the binding recorded.
        """
        tags = self._vault.tags(self._name)
        if tags is None:
            return _Holder.NOBODY
        if _UID in tags:
            return _Holder.THIS_BINDING if tags[_UID] == self._tags[_UID] else _Holder.ANOTHER_BINDING
        if (arn := self._vault.arn(self._name)) is None:
            return _Holder.NOBODY
        return _Holder.THIS_BINDING if arn == self._recorded_arn else _Holder.SOMEONE_ELSE

    def _exists(self) -> bool:
        holder = self._holder()
        if holder is _Holder.ANOTHER_BINDING:
            raise NameTakenError(self._name)
        if holder is _Holder.SOMEONE_ELSE:
            raise ForeignSecretError(self._name)
        return holder is _Holder.THIS_BINDING

    def get(self, version: str | None = None, *, restore: bool = True) -> Secret | None:
        return super().get(version, restore=restore) if self._exists() else None

    def put(self, version: str, value: str) -> str:
        if self._exists():
            return self._vault.put(self._name, version, value, self._tags)
        return self.create(version, value)

    def set_readers(self, readers: Sequence[str], version_prefix: str) -> PolicyResult:
        try:
            return super().set_readers(readers, version_prefix) if self._exists() else PolicyResult.NO_SECRET
        except ForeignSecretError:  # our secret is gone, and its policy with it
            return PolicyResult.NO_SECRET

    def fix_tags(self) -> None:
        if self._exists():
            super().fix_tags()
