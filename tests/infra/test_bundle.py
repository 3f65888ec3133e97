"""The zip file that Lambda runs."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from osb_infra import bundle
from tests.support.synthesis import ROOT

LAMBDA_UNZIPPED_LIMIT = 250 * 1024 * 1024
ELF_AARCH64 = 183


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    shutil.unpack_archive(bundle.build(bundle.host_target()), folder)
    return folder


def run_alone(folder, code, *options):
    """No site packages, no environment: the standard library and the bundle."""
    program = f"import sys; sys.path.insert(0, {str(folder)!r})\n{code}"
    result = subprocess.run([sys.executable, "-I", "-S", "-B", *options, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, re.sub(r"(?m)^(#|import ).*\n", "", result.stderr)
    return result


@pytest.mark.parametrize("name", ["api", "dispatcher", "worker", "sweeper"])
def test_a_handler_imports_from_the_bundle_alone_and_from_bytecode(unpacked, name):
    code = f"""
import gc
usual = gc.get_threshold()
from osb_platform.handlers.{name} import handler
assert callable(handler) and gc.get_threshold() == usual
"""
    result = run_alone(unpacked, code, "-v")
    loaded = [line for line in result.stderr.splitlines() if line.startswith("# code object from") and "task" in line]
    assert loaded
    assert [line for line in loaded if ".pyc" not in line] == []


@pytest.mark.parametrize(
    ("name", "unused"),
    [
        ("dispatcher", {"pydantic", "httpx"}),
        ("worker", {"osb_platform.model.views"}),
        ("sweeper", {"osb_platform.model.views", "httpx"}),
    ],
)
def test_a_handler_loads_no_slow_module_that_it_does_not_use(unpacked, name, unused):
    loaded = run_alone(unpacked, f"import osb_platform.handlers.{name}; print(*sys.modules)").stdout.split()
    assert unused.isdisjoint(loaded)


def test_what_a_handler_imports_late_is_in_the_bundle_too(unpacked):
    code = """
import importlib, pkgutil, osb_aws_broker, osb_platform
for package in (osb_platform, osb_aws_broker):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
import boto3
for service in "cloudformation dynamodb events iam lambda s3 secretsmanager ssm stepfunctions".split():
    boto3.client(service, "us-east-1", aws_access_key_id="a", aws_secret_access_key="b")
"""
    run_alone(unpacked, code)


def test_the_bundle_for_lambda_holds_only_arm64_code_for_its_python():
    with zipfile.ZipFile(bundle.build(bundle.lambda_target())) as archive:
        native = [name for name in archive.namelist() if name.endswith(".so")]
        assert {name.split("/")[0] for name in native} == {"jsonschema_rs", "pydantic_core"}
        assert {"pg8000/native.py", "scramp/core.py"} <= set(archive.namelist())
        for name in native:
            assert int.from_bytes(archive.read(name)[18:20], "little") == ELF_AARCH64
            assert re.search(r"\.(abi3|cpython-313-aarch64-linux-gnu)\.so$", name)
        assert all(name.endswith(".cpython-313.pyc") for name in archive.namelist() if name.endswith(".pyc"))
        assert sum(entry.file_size for entry in archive.infolist()) < LAMBDA_UNZIPPED_LIMIT / 4


def test_the_bundle_has_the_releases_that_the_tests_run_on():
    def pins(file):
        return {line for line in file.read_text().splitlines() if "==" in line}

    assert pins(bundle.REQUIREMENTS) <= pins(ROOT / "requirements.txt")


@pytest.fixture
def small_project(tmp_path, monkeypatch):
    """One module and one small requirement, in a cache of their own."""
    source = tmp_path / "osb_platform"
    source.mkdir()
    (source / "__init__.py").write_text("VALUE = 1\n")
    (tmp_path / "pins.txt").write_text(re.search(r"^six==.*", bundle.REQUIREMENTS.read_text(), re.MULTILINE)[0])
    monkeypatch.setattr(bundle, "SOURCE", source)
    monkeypatch.setattr(bundle, "REQUIREMENTS", tmp_path / "pins.txt")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return source


def test_equal_code_gives_equal_bytes_and_changed_code_needs_no_download(small_project, monkeypatch):
    first = bundle.build(bundle.host_target())
    content = first.read_bytes()
    monkeypatch.setattr(bundle, "_install", lambda *_: pytest.fail("downloaded again"))
    first.unlink()
    assert bundle.build(bundle.host_target()).read_bytes() == content

    (small_project / "__init__.py").write_text("VALUE = 2\n")
    second = bundle.build(bundle.host_target())
    assert second != first
    assert run_alone(second, "import osb_platform, six; print(osb_platform.VALUE)").stdout == "2\n"


def test_a_failed_download_says_why_and_leaves_nothing_in_the_cache(small_project, tmp_path):
    bundle.REQUIREMENTS.write_text(f"{tmp_path}/absent-1.0-py3-none-any.whl\n")
    with pytest.raises(bundle.BundleError, match=r"(?s)could not download.*absent-1\.0"):
        bundle.build(bundle.host_target())
    assert list((bundle.cache_directory() / "bundles").iterdir()) == []
