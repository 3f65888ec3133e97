"""Runs the OSB project's `osb-checker` against a broker on loopback.

It has two editions: Mocha tests for OSB 2.13, and Go tests for 2.14. docs/contributing/conformance.md says how to get
them.
"""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_GO_PACKAGE = "src/github.com/openservicebrokerapi/osb-checker"
_GUIDS = {"organization_guid": "organization", "space_guid": "space"}
_SECONDS = 600


@dataclass
class Step:
    operation: str
    plan_id: str
    is_async: bool = False
    parameters: dict = field(default_factory=dict)


@dataclass
class Target:
    url: str
    username: str
    password: str
    service_id: str
    lifecycles: list[list[Step]]
    conflicting_provision: Step
    conflicting_bind: Step


class Result(NamedTuple):
    checks: int
    failures: list[tuple[str, str]]
    """The title of each check that failed, and its message."""


def _environment(**settings):
    """No proxy setting gets through."""
    return {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | settings


class Mocha:
    def __init__(self, checkout, folder):
        self._tests, self._folder = Path(checkout, "2.13/tests").resolve(), folder

    def run(self, target):
        def fields(step):
            return {"plan_id": step.plan_id, "async": step.is_async, "parameters": step.parameters}

        offering = {"service_id": target.service_id}
        config = {
            "url": target.url,
            "apiVersion": "2.13",
            "authentication": "basic",
            "user": target.username,
            "password": target.password,
            "pollingInterval": 1,
            "maxPollingNum": 60,
            "cases": [
                {"name": f"Lifecycle {number}", **offering, **_GUIDS}
                | {"lifecycle": [{"operation": step.operation, **fields(step)} for step in steps]}
                for number, steps in enumerate(target.lifecycles, 1)
            ],
            "conflictiveProvision": offering | fields(target.conflicting_provision),
            "conflictiveBind": offering | fields(target.conflicting_bind),
        }
        (file := self._folder / "mocha.json").write_text(json.dumps(config))
        ran = subprocess.run(
            ["node", "node_modules/mocha/bin/_mocha", "--reporter=json", "--timeout=30000", "--exit"],
            cwd=self._tests,
            env=_environment(OSB_CHECKER_CONFIG_FILE=str(file)),
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=False,
        )
        assert '"stats"' in ran.stdout, ran.stderr
        report = json.loads(ran.stdout[ran.stdout.index("{") :])
        return Result(
            report["stats"]["tests"], [(each["fullTitle"], each["err"]["message"]) for each in report["failures"]]
        )


class Go:
    """It predates Go's modules, and parses its flags too early for today's `go test`, so its binary is run directly."""

    def __init__(self, checkout, folder):
        self._folder, self._binary = folder, folder / "checker"
        source = shutil.copytree(checkout, folder / _GO_PACKAGE, ignore=shutil.ignore_patterns(".git"))
        settings = _environment(GO111MODULE="off", GOPATH=str(folder), GOTOOLCHAIN="local", CGO_ENABLED="0")
        subprocess.run(
            ["go", "test", "-vet=off", "-c", "-o", self._binary, "./test"], cwd=source, env=settings, check=True
        )

    def run(self, target):
        def operations(step):
            yield {
                "type": step.operation,
                "plan_id": step.plan_id,
                "async": step.is_async,
                "parameters": step.parameters,
            }
            if read := {"provision": "get_instance", "bind": "get_binding"}.get(step.operation):
                yield {"type": read}

        config = {
            "url": target.url,
            "apiVersion": "2.14",
            "authentication": {"authType": "basic", "username": target.username, "password": target.password},
            "pollingInterval": 1,
            "maxPollingNum": 60,
            "services": [
                {"service_id": target.service_id, **_GUIDS, "operations": [o for s in steps for o in operations(s)]}
                for steps in target.lifecycles
            ],
        }
        (file := self._folder / "go.json").write_text(json.dumps(config))
        ran = subprocess.run(
            [self._binary, "-f", file],
            env=_environment(GOCONVEY_REPORTER="json"),
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=False,
        )
        stories = re.findall(r">->->OPEN-JSON->->->(.*?),\s*<-<-<-CLOSE-JSON<-<-<", ran.stdout, re.DOTALL)
        assert stories, ran.stdout + ran.stderr
        checks, failures = 0, []
        for scopes in (json.loads(f"[{story}]") for story in stories):
            for scope in (scope for scope in scopes if scope["Assertions"]):
                checks += 1
                if said := [str(a["Failure"] or a["Error"]) for a in scope["Assertions"] if a["Failure"] or a["Error"]]:
                    failures.append((f"{scopes[0]['Title']} {scope['Title']}", said[0]))
        assert (ran.returncode == 0) == (not failures), ran.stdout[-2000:] + ran.stderr
        return Result(checks, failures)
