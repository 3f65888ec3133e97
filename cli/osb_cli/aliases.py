"""Import paths of earlier releases. Each gives the module that has the code today."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "osb_cli.commands.editing": "osb_cli.commands.maintenance",
    "osb_cli.commands.viewing": "osb_cli.commands.inspection",
    "osb_cli.display.advice": "osb_cli.workflows.advice",
    "osb_cli.display.text": "osb_cli.text",
    "osb_cli.endpoint": "osb_cli.client.endpoint",
    "osb_cli.errors": "osb_cli.client.errors",
    "osb_cli.inputs.documents": "osb_cli.inputs.fragments",
    "osb_cli.inputs.scalars": "osb_platform.support.scalars",
    "osb_cli.local.unzipping": "osb_cli.local.shared_zip",
    "osb_cli.manifests": "osb_cli.workflows",
    "osb_cli.manifests.applying": "osb_cli.workflows.apply",
    "osb_cli.manifests.loading": "osb_cli.inputs.manifests",
    "osb_cli.manifests.planning": "osb_cli.workflows.diff",
    "osb_cli.migration": "osb_cli.inputs.migration",
    "osb_cli.migration.dialect": "osb_cli.inputs.migration.dialect",
    "osb_cli.migration.exports": "osb_cli.workflows.export",
    "osb_cli.migration.importing": "osb_cli.workflows.import_",
    "osb_cli.migration.kubernetes": "osb_cli.inputs.migration.kubernetes",
    "osb_cli.migration.reading": "osb_cli.inputs.migration.sources",
    "osb_cli.migration.report": "osb_cli.display.import_report",
    "osb_cli.migration.service_catalog": "osb_cli.inputs.migration.service_catalog",
    "osb_cli.migration.transfer": "osb_cli.inputs.migration.transfer",
    "osb_cli.resources": "osb_cli.client.resources",
    "osb_cli.secret_store": "osb_cli.client.secret_store",
    "osb_cli.session": "osb_cli.commands.session",
    "osb_cli.tasks": "osb_cli.workflows",
    "osb_cli.tasks.browsing": "osb_cli.commands.offerings",
    "osb_cli.tasks.changing": "osb_cli.workflows.edit",
    "osb_cli.tasks.following": "osb_cli.workflows.wait",
    "osb_cli.tasks.listing": "osb_cli.commands.lists",
    "osb_cli.tasks.lookup": "osb_cli.commands.lookup",
    "osb_cli.tasks.removing": "osb_cli.workflows.delete",
    "osb_cli.tasks.upgrading": "osb_cli.workflows.upgrade",
    "osb_cli.transport": "osb_cli.client.transport",
}


class AliasFinder:
    """A finder and a loader. It derives from neither, since importing `importlib.abc` would slow `osb --help`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])
