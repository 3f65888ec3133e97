"""The bodies and query parameters that requests may have."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from osb_platform.api.problems import ProblemError, invalid
from osb_platform.model import limits
from osb_platform.model.names import Phase, ProblemCode
from osb_platform.model.specs import DAY, BindingSpec, BrokerSpec, Input, InstanceSpec, JsonObject, Labels, Name, Owner
from osb_platform.support import jsontext
from osb_platform.support.input_errors import InvalidField

_READ_ONLY = "Ignored, so that what GET returned can be sent back"
_BODY_LEVELS = limits.PARAMETER_LEVELS + 8
_TOO_DEEP = f"the body is nested too deeply; parameters may have {limits.PARAMETER_LEVELS} levels"


class MetadataInput(Input):
    labels: Labels | None = None
    owner: Owner | None = Field(default=None, description="If omitted, it is kept. Null clears it")
    generation: int | None = Field(default=None, description="409 unless it matches; 0 means that none may exist yet")
    uid: str | None = Field(default=None, description="409 unless it matches")
    name: str | None = Field(default=None, description="Must agree with the path")
    namespace: str | None = Field(default=None, description="Must agree with the path")
    created_at: Any = Field(default=None, description=_READ_ONLY)
    deleted_at: Any = Field(default=None, description=_READ_ONLY)


class DocumentInput(Input):
    spec: BrokerSpec | InstanceSpec | BindingSpec
    metadata: MetadataInput | None = None
    kind: str | None = Field(default=None, description="Must agree with the path")
    status: Any = Field(default=None, description=_READ_ONLY)
    losses: Any = Field(default=None, description=_READ_ONLY)
    losses_token: Any = Field(default=None, description=_READ_ONLY)
    needs_consent: Any = Field(default=None, description=_READ_ONLY)


class BrokerInput(DocumentInput):
    spec: BrokerSpec


class InstanceInput(DocumentInput):
    spec: InstanceSpec


class BindingInput(DocumentInput):
    spec: BindingSpec


class Query(BaseModel):
    """An unknown parameter is an error, so that a misspelt `cascade` or `dryRun` is never silently ignored."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True)


class PathParameters(Query):
    ns: Name | None = None
    name: Name | None = None


class PageQuery(Query):
    limit: int = Field(default=100, ge=1, le=500)
    next: str | None = Field(default=None, description="From the previous page")


class CountedQuery(PageQuery):
    total: bool = Field(default=False, description="On the first page, also count the whole list")


class ListQuery(CountedQuery):
    label: list[str] = Field(default=[], description="`key=value`, or `key` for any value; all must match")
    phase: list[Phase] = Field(default=[], description="Any of these, as with the other filters")
    broker: list[str] = []
    offering: list[str] = []
    plan: list[str] = Field(default=[], description="Name or id; for a binding, its instance's")
    instance: list[str] = Field(default=[], description="A name, or for a guest's binding `namespace/name`")
    external_id: list[str] = Field(default=[], description="Current or retiring")
    prefix: str = Field(default="", max_length=63, pattern="^[a-z0-9-]*$", description="The start of the name")
    upgrade_available: bool | None = None
    attention: bool | None = Field(default=None, description="Whether `status.attention` is set")
    phases: bool = Field(default=False, description="Also count by phase, whether or not a record passes the filters")


class FeedQuery(CountedQuery):
    since: AwareDatetime | None = Field(default=None, description="Such as 2030-01-31T09:00:00Z")
    caller: str | None = Field(default=None, min_length=1, description="An ARN, or whole parts such as `user/bob`")
    resource: str | None = Field(default=None, min_length=1, description="A name, or `namespace/name`")
    order: Literal["oldest", "newest"] = Field(default="oldest", description="Which events come first")


class CatalogQuery(PageQuery):
    broker: str | None = None
    offering: Annotated[str, Field(max_length=1024)] | None = None


class WriteQuery(Query):
    dry_run: bool = Field(default=False, description="Answer with the result and its `losses`, and store nothing")
    losses_token: str | None = Field(default=None, description="From a dry run: 409 if the losses have changed since")


class ConfirmQuery(WriteQuery):
    confirm: bool = False


class EditQuery(ConfirmQuery):
    cascade: bool = Field(default=False, description="Delete the bindings of the namespaces that leave `sharedWith`")
    bindings_disabled: bool = Field(
        default=False, description="Dry runs only: check an instance as if its own bindings had been disabled first"
    )
    guests_disabled: list[Name] = Field(default=[], description="Dry runs only: the same for these guests' bindings")
    bindings_unprotected: bool = Field(
        default=False, description="Dry runs only: check an instance as if this also lifted its bindings' protection"
    )
    instance_spec: str | None = Field(
        default=None, description="Dry runs only: check a new binding as if its instance existed, with this JSON spec"
    )


class CascadeQuery(WriteQuery):
    cascade: bool = Field(default=False, description="Also delete an instance's bindings")


class DeleteQuery(CascadeQuery):
    interrupt: bool = Field(default=False, description="Interrupt a create")
    after_seconds: int = Field(default=0, ge=0, le=3650 * DAY, description="Instances: the recovery window")
    instances_deleted: bool = Field(
        default=False, description="Dry runs only: check a broker as if its instances had been deleted first"
    )


class RotateQuery(WriteQuery):
    overlap_seconds: int | None = Field(default=None, ge=0, le=3650 * DAY, description="For this rotation only")


class ReaderDryRunQuery(Query):
    put: str | None = Field(default=None, description="A spec as JSON, to try as a PUT")
    patch: str | None = Field(default=None, description="A JSON merge patch of the spec, to try as a PATCH")
    delete: bool = Field(default=False, description="Try a DELETE")
    confirm: bool = False
    cascade: bool = False
    bindings_disabled: bool = False
    guests_disabled: list[Name] = []
    bindings_unprotected: bool = False
    instance_spec: str | None = None
    instances_deleted: bool = False
    interrupt: bool = False
    after_seconds: int = Field(default=0, ge=0, le=3650 * DAY)


def read_body(raw: bytes) -> Any:
    if len(raw) > limits.REQUEST_BODY:
        raise ProblemError(ProblemCode.TOO_LARGE, f"the body is {len(raw):,} bytes; the limit is 256 KiB")
    try:
        body = jsontext.loads(raw)
    except jsontext.TooDeepError:
        raise ProblemError(ProblemCode.TOO_LARGE, _TOO_DEEP) from None
    except jsontext.UnreadableError as error:
        raise ProblemError(
            ProblemCode.MALFORMED_BODY, f"the body is not JSON: {error if raw.strip() else 'it is empty'}"
        ) from None
    if jsontext.depth(body) > _BODY_LEVELS:
        raise ProblemError(ProblemCode.TOO_LARGE, _TOO_DEEP)
    if not jsontext.is_unicode(body):
        raise ProblemError(ProblemCode.MALFORMED_BODY, "the body is not Unicode: it has half a surrogate pair")
    return body


def refuse_body(raw: bytes) -> None:
    """Refuse a body on a route that takes none.

    If `{"dryRun": true}` or `{"overlapSeconds": 0}` were ignored, the request would not do what the caller meant.
    """
    if raw.strip() and read_body(raw):
        why = "this route takes no body; give its options in the query string"
        raise ProblemError(ProblemCode.INVALID_FIELD, f"the body: {why}", [InvalidField((), why)])


def check_size(field: str, value: JsonObject, most_bytes: int, counting: str = "") -> None:
    if (size := jsontext.size(value)) > most_bytes:
        raise _too_large(field, counting, f"{size:,} bytes; the limit is {most_bytes // limits.KIB} KiB")


def check_parameters(field: str, parameters: JsonObject, counting: str = "") -> None:
    """Check the size and depth of parameters.

    `counting` tells the user what was counted besides the field's own value.
    """
    check_size(field, parameters, limits.PARAMETERS, counting)
    if (depth := jsontext.depth(parameters)) > limits.PARAMETER_LEVELS:
        raise _too_large(field, counting, f"{depth} levels deep; the limit is {limits.PARAMETER_LEVELS}")


def _too_large(field: str, counting: str, why: str) -> ProblemError:
    if not counting:
        return invalid(field, why, ProblemCode.TOO_LARGE)
    return ProblemError(
        ProblemCode.TOO_LARGE, f"{field}, {counting}: {why}", [InvalidField((field,), f"{counting}: {why}")]
    )


def merge_patch(target: Any, patch: Any) -> Any:
    """Apply a JSON merge patch (RFC 7396)."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged
