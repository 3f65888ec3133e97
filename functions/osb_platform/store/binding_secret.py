"""One secret of one binding: its tags, and the care that a name needs which an earlier binding may have had."""

from collections.abc import Sequence

from osb_platform.model.resource import Binding
from osb_platform.store.table import UnavailableError
from osb_platform.store.vault import PolicyResult, Secret, Vault

_UID = "osb:uid"


class NameTakenError(UnavailableError):
    def __init__(self, name: str) -> None:
        super().__init__(f"an earlier binding's secret still has the name {name}; this one waits until that is deleted")


class BindingSecret:
    def __init__(self, vault: Vault, name: str, binding: Binding) -> None:
        self._vault = vault
        self._name = name
        instance = binding.instance_key
        self._tags = {
            "osb:namespace": binding.key.namespace,
            "osb:instance": f"{instance.namespace}/{instance.name}" if binding.is_guest else instance.name,
            "osb:binding": binding.key.name,
            _UID: binding.uid,
        }

    def get(self, version: str | None = None) -> Secret | None:
        """Reading it calls off its deletion."""
        return self._vault.get(self._name, version, restore=True)

    def put(self, version: str, value: str) -> str:
        return self._vault.put(self._name, version, value, self._tags)

    def set_readers(self, readers: Sequence[str]) -> PolicyResult:
        return self._vault.set_readers(self._name, readers)

    def delete(self) -> None:
        self._vault.delete(self._name)

    def mend_tags(self) -> None:
        """Other people's tags stay."""
        found = self._vault.tags(self._name)
        if found is not None and not self._tags.items() <= found.items():
            self._vault.tag(self._name, self._tags)

    def is_anothers(self) -> bool:
        return False

    def require_name(self) -> None:
        if self.is_anothers():
            raise NameTakenError(self._name)


class StableSecret(BindingSecret):
    """Secrets Manager deletes in the background. Until it has, a read or a write under the name could bring the earlier
    binding's secret back, with its credentials and its readers. So nothing is touched that is not seen to be ours.
    """

    def is_anothers(self) -> bool:
        return self._is_ours() is False

    def _is_ours(self) -> bool | None:
        """None if there is none. One that somebody has made anew by hand has no uid, and is merely overwritten."""
        found = self._vault.tags(self._name)
        return None if found is None else found.get(_UID) in (None, self._tags[_UID])

    def _exists(self) -> bool:
        if (ours := self._is_ours()) is False:
            raise NameTakenError(self._name)
        return bool(ours)

    def get(self, version: str | None = None) -> Secret | None:
        return super().get(version) if self._exists() else None

    def put(self, version: str, value: str) -> str:
        return (
            super().put(version, value)
            if self._exists()
            else self._vault.create(self._name, version, value, self._tags)
        )

    def set_readers(self, readers: Sequence[str]) -> PolicyResult:
        return super().set_readers(readers) if self._exists() else PolicyResult.NO_SECRET

    def mend_tags(self) -> None:
        if self._exists():
            super().mend_tags()
