"""What a deployment needs beyond the client: an extra, Node, the CDK's command and the functions' bundle."""

import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from osb_cli.client import Failure
from osb_infra import bundle

CDK_VERSION = "2.1149.0"
_OLDEST_NODE = 20
_EXTRAS = {
    "cdk": ("aws_cdk", "pip"),
    "local": ("aws_cdk", "pip", "ministack", "openbrokerapi"),
    "ui": ("jinja2", "starlette", "uvicorn"),
}


def require_extra(extra: str, command: str) -> None:
    if extra == "local" and sys.platform == "win32":
        raise Failure(f"`osb {command}` needs Linux or macOS; on Windows, run it in WSL")
    if not all(find_spec(module) for module in _EXTRAS[extra]):
        raise Failure(
            f"`osb {command}` needs the extra osb-platform[{extra}]; install the package again with it, "
            f"as in: pip install '.[{extra}]'"
        )


def require_node() -> None:
    need = f"the AWS CDK needs Node.js {_OLDEST_NODE} or later (https://nodejs.org)"
    if not shutil.which("node"):
        raise Failure(f"`node` is not on the path; {need}")
    answer = subprocess.run(["node", "--version"], capture_output=True, text=True, check=False)
    version = re.match(r"v(\d+)\.\S*", answer.stdout)
    if not version:
        raise Failure(f"`node --version` failed; {need}")
    if int(version[1]) < _OLDEST_NODE:
        raise Failure(f"this is Node.js {version[0]}; {need}")


def cdk_command() -> list[str]:
    """The pinned release of the CDK's command, installed into the user's cache on first use."""
    require_node()
    home = bundle.cache_directory() / f"aws-cdk-{CDK_VERSION}"
    if not home.exists():
        _install_cdk(home)
    return ["node", str(home / "node_modules/aws-cdk/bin/cdk")]


def _install_cdk(home: Path) -> None:
    if not shutil.which("npm"):
        raise Failure("`npm` is not on the path; it comes with Node.js, and installs the AWS CDK's command")
    home.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        staged = Path(scratch, "cdk")
        staged.mkdir()
        options = ["--prefix", str(staged), "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts"]
        result = subprocess.run(
            ["npm", "install", *options, f"aws-cdk@{CDK_VERSION}"], capture_output=True, text=True, check=False
        )
        if result.returncode:
            raise Failure(f"npm could not install aws-cdk {CDK_VERSION}:\n{result.stderr.strip()}")
        with suppress(OSError):  # Another `osb` got there first.
            staged.rename(home)


def host_bundle() -> Path:
    try:
        return bundle.build(bundle.host_target())
    except bundle.BundleError as error:
        raise Failure(str(error)) from None
